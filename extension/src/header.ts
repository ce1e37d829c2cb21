/** The line above a cell of the model's: which step it is, why, and how it went. */

import type { Cell, CodeCell } from '@jupyterlab/cells';
import { type PanelLayout, Widget } from '@lumino/widgets';
import type { RunCells } from './cells';
import { isEdited, type Mark, markOf, type Status } from './format';

const BADGES: Partial<Record<Status | 'declined', string>> = {
  declined: 'declined',
  writing: 'writing',
  waiting: 'waiting for your approval',
  running: 'running',
  error: 'failed',
  interrupted: 'interrupted',
  not_run: 'not run'
};

export function keepHeaded(cell: Cell, cells: RunCells): void {
  let header: Header | undefined;
  const refresh = () => {
    const mark = cell.isDisposed ? undefined : markOf(cell.model);
    if (mark && !cell.isPlaceholder()) {
      header ??= new Header(cell, cells);
      header.draw(mark);
    }
  };
  cell.model.contentChanged.connect(refresh, cell);
  cell.model.metadataChanged.connect(refresh, cell);
  cell.displayChanged.connect(refresh);
  void cell.ready.then(refresh);
}

class Header extends Widget {
  private readonly fold = element('button', 'fold');
  private readonly reason = element('span', 'reason');
  private readonly badge = element('span', 'badge');
  private readonly takeOver = element('button', 'take-over', 'Make it a code cell');
  private readonly notes = element('div', 'notes');

  constructor(
    private readonly cell: Cell,
    cells: RunCells
  ) {
    super();
    this.addClass('ipyrlm-header');
    this.node.append(this.fold, this.badge, this.reason, this.takeOver);
    this.fold.title = 'The model wrote this cell. Click to fold or unfold it.';
    this.fold.onclick = () => this.toggle();
    this.takeOver.onclick = () => {
      const mark = markOf(cell.model);
      cells.takeOver(cell.model, mark?.code ?? cell.model.sharedModel.getSource());
    };
    // Else the notebook takes the focus, and Enter, from the buttons.
    this.node.dataset.lmSuppressShortcuts = 'true';
    // An answer's claims open on Enter or a click, neither of which is meant to edit the cell.
    cell.node.addEventListener('focusin', ({ target }) => {
      if (isClaim(target)) {
        target.dataset.lmSuppressShortcuts = 'true';
      }
    });
    cell.node.addEventListener('dblclick', event => {
      if (isClaim(event.target)) {
        event.stopPropagation();
      }
    });
    const layout = cell.layout as PanelLayout;
    layout.insertWidget(0, this);
    layout.addWidget(new Widget({ node: this.notes }));
    // Text from a model or a log must not be taken for a formula.
    for (const node of [this.node, this.notes]) {
      node.classList.add('mathjax_ignore');
    }
  }

  draw(mark: Mark): void {
    const { cell } = this;
    const edited = isEdited(cell.model, mark);
    const outcome = mark.declined ? 'declined' : mark.status;
    const status = edited ? 'edited' : outcome;
    const isAnswer = mark.step === 'answer';
    const ranNothing = cell.model.type !== 'code';
    cell.node.dataset.ipyrlm = status;
    cell.toggleClass('ipyrlm-folded', cell.inputHidden);
    this.setHidden(isAnswer && !edited);
    this.fold.textContent = isAnswer ? 'Model’s answer' : `Model’s step ${mark.step}`;
    this.fold.ariaExpanded = String(!cell.inputHidden);
    this.reason.textContent = mark.reason ?? '';
    const said = ranNothing && !cell.inputHidden; // The cell's own text says that it did not run.
    const badge = said ? '' : (BADGES[outcome] ?? (mark.replayed ? 'replayed' : ''));
    this.badge.textContent = edited ? 'edited by you' : badge;
    this.takeOver.hidden = status !== 'not_run' || !(mark.code ?? mark.written);
    this.notes.textContent = edited || ranNothing ? '' : (mark.remark ?? '');
  }

  private toggle(): void {
    const { cell } = this;
    const folded = !cell.inputHidden;
    if (cell.model.type === 'code') {
      (cell as CodeCell).outputHidden = folded;
    }
    cell.inputHidden = folded;
    const mark = markOf(cell.model);
    if (mark) {
      this.draw(mark);
    }
  }
}

function isClaim(target: EventTarget | null): target is HTMLElement {
  return target instanceof HTMLElement && target.closest('.jp-MarkdownOutput summary') !== null;
}

function element<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, role: string, text = '') {
  const node = document.createElement(tag);
  node.className = `ipyrlm-${role}`;
  node.textContent = text;
  return node;
}

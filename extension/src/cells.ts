/** Every change that a run makes to the notebook's cells. */

import type { ICellModel, ICodeCellModel } from '@jupyterlab/cells';
import type { IOutput } from '@jupyterlab/nbformat';
import type { INotebookModel, Notebook } from '@jupyterlab/notebook';
import { JSONExt } from '@lumino/coreutils';
import {
  hasResult,
  isAnswer,
  isCode,
  isEdited,
  isQuestion,
  isUnfinished,
  KEY,
  type Mark,
  markOf,
  type Part,
  placedBy,
  runningIn,
  VERSION
} from './format';

const FIRST_MINOR_WITH_IDS = 5;
const KERNEL_LOST: IOutput = {
  output_type: 'display_data',
  data: { 'text/plain': 'The kernel stopped before this run ended.' },
  metadata: {}
};

export class RunCells {
  constructor(
    private readonly notebook: Notebook,
    private readonly model: INotebookModel
  ) {}

  get all(): ICellModel[] {
    return [...this.model.cells];
  }

  find(id: string): ICellModel | undefined {
    return this.all.find(cell => cell.id === id);
  }

  /** Show a part below its question and its earlier steps. Doing so twice changes nothing. */
  place(part: Part, questionId: string, trusted: boolean): void {
    const { id, cell_type } = part.cell;
    const question = this.find(questionId);
    const record = question && placedBy(question);
    const placed = (record?.placed ?? []).filter(
      each => record?.run === part.run || this.find(each)
    );
    if (question && hasResult(part)) {
      this.removeEarlierRuns(question, part.run);
    }
    let cell = this.find(id);
    if (!cell && placed.includes(id)) {
      return;
    }
    if (!cell) {
      cell = this.insert(this.indexFor(part, questionId), part, trusted);
      const now = { version: VERSION, run: part.run, placed: [...placed, id] };
      this.quietly(() => question?.setMetadata(KEY, now));
    } else if (!isFinished(cell) && cell.type !== cell_type) {
      const index = this.all.indexOf(cell);
      this.remove([cell], () => this.insert(index, part, trusted));
      cell = this.model.cells.get(index);
    }
    if (!isFinished(cell)) {
      this.quietly(() => rewrite(cell, part, questionId));
    }
    // With another count, the user has run it since, and the outputs are theirs.
    if (isCode(cell) && cell.executionCount === part.execution_count) {
      showOutputs(cell, part.outputs ?? []);
    }
  }

  hasPlacedAnswer(questionId: string, parts: Part[]): boolean {
    const question = this.find(questionId);
    const answer = parts.find(isAnswer);
    return Boolean(question && answer && placedBy(question)?.placed.includes(answer.cell.id));
  }

  hasCellsOf(run: string): boolean {
    return this.all.some(cell => markOf(cell)?.run === run);
  }

  /** Bring back a question as it was asked. One that the notebook lacks is added at its end. */
  restore(id: string, source: string): void {
    const known = this.find(id)?.sharedModel;
    if (!known) {
      const cell = { id, source, cell_type: 'code', metadata: { trusted: true } };
      this.quietly(() => this.model.sharedModel.addCell(cell));
    } else if (known.getSource() !== source) {
      known.setSource(source);
    }
  }

  unfinishedRuns(): string[] {
    const steps = this.all
      .map(markOf)
      .map(mark => (mark && isUnfinished(mark) ? mark.run : undefined));
    const panels = this.all
      .filter(isQuestion)
      .flatMap(cell => cell.outputs.toJSON().map(runningIn));
    return [...steps, ...panels].filter(run => run !== undefined);
  }

  /** These runs ended with their kernel, and no more will be heard of them. */
  abandon(runs: string[]): void {
    const isLost = (output: IOutput) => runs.includes(runningIn(output) ?? '');
    for (const cell of this.all) {
      const mark = markOf(cell);
      if (mark && isUnfinished(mark) && runs.includes(mark.run)) {
        const status = mark.status === 'running' ? 'interrupted' : 'not_run';
        this.quietly(() => setMark(cell, { ...mark, status }));
      }
      if (isQuestion(cell) && cell.outputs.toJSON().some(isLost)) {
        showOutputs(
          cell,
          cell.outputs.toJSON().map(output => (isLost(output) ? KERNEL_LOST : output))
        );
      }
    }
  }

  /** Replace a step that did not run with a code cell of the user's own. */
  takeOver(cell: ICellModel, source: string): void {
    const { sharedModel } = this.model;
    const index = this.all.indexOf(cell);
    sharedModel.transact(() => {
      sharedModel.deleteCell(index);
      sharedModel.insertCell(index, { cell_type: 'code', source, metadata: { trusted: true } });
    });
    this.activate(this.model.cells.get(index), true);
  }

  private removeEarlierRuns(question: ICellModel, run: string): void {
    const earlier = this.all.filter(cell => {
      const mark = markOf(cell);
      return mark?.question === question.id && mark.run !== run && !isEdited(cell, mark);
    });
    this.remove(earlier);
  }

  /** Left alone, the notebook would jump to its first cell on losing the active one. */
  private remove(cells: ICellModel[], then?: () => void): void {
    const active = this.notebook.activeCell;
    const losesActive = active !== null && cells.includes(active.model);
    const focused = losesActive && active.node.contains(document.activeElement);
    const before = this.all.slice(0, this.notebook.activeCellIndex);
    const next = before.filter(cell => !cells.includes(cell)).length;
    for (const cell of cells) {
      this.quietly(() => this.model.sharedModel.deleteCell(this.all.indexOf(cell)));
    }
    then?.();
    if (losesActive) {
      this.activate(this.model.cells.get(Math.min(next, this.model.cells.length - 1)), focused);
    }
  }

  private activate(cell: ICellModel, focus: boolean): void {
    this.notebook.activeCellIndex = this.all.indexOf(cell);
    if (focus) {
      requestAnimationFrame(() => this.notebook.activeCell?.node.focus({ preventScroll: true }));
    }
  }

  private indexFor(part: Part, question: string): number {
    const order = (mark: Mark) => (mark.step === 'answer' ? Infinity : mark.step);
    const comesFirst = (cell: ICellModel) => {
      const mark = markOf(cell);
      return (
        mark?.run === part.run &&
        mark.question === question &&
        order(mark) < order(part.cell.metadata[KEY])
      );
    };
    return this.all.findLastIndex(cell => cell.id === question || comesFirst(cell)) + 1;
  }

  private insert(index: number, part: Part, trusted: boolean): ICellModel {
    const { sharedModel } = this.model;
    const { id, cell_type, source } = part.cell;
    if (sharedModel.nbformat_minor < FIRST_MINOR_WITH_IDS) {
      // Older files are saved without ids, and ids tie a step to its question.
      Object.assign(sharedModel, { nbformat_minor: FIRST_MINOR_WITH_IDS });
    }
    const metadata = cell_type === 'code' ? { trusted } : {};
    this.quietly(() => sharedModel.insertCell(index, { id, cell_type, source, metadata }));
    return this.model.cells.get(index);
  }

  /** Undo is for what the user did. */
  private quietly(change: () => void): void {
    this.model.sharedModel.transact(change, false);
  }
}

/** Not to be called in a transaction, at the end of which each output would be added again. */
export function showOutputs(cell: ICodeCellModel, outputs: IOutput[]): void {
  const area = cell.outputs;
  const shown = area.toJSON();
  if (!shown.every((output, i) => JSONExt.deepEqual(output, outputs[i] ?? null))) {
    area.clear(); // Removing single outputs does not reach the saved file.
  }
  for (const output of outputs.slice(area.length)) {
    area.add(JSONExt.deepCopy(output));
  }
}

function isFinished(cell: ICellModel): boolean {
  const mark = markOf(cell);
  return mark !== undefined && !isUnfinished(mark);
}

function rewrite(cell: ICellModel, part: Part, question: string): void {
  if (cell.sharedModel.getSource() !== part.cell.source) {
    cell.sharedModel.setSource(part.cell.source);
  }
  if (isCode(cell)) {
    cell.setMetadata('tags', part.cell.metadata.tags);
    cell.executionCount = part.execution_count ?? null;
  }
  setMark(cell, { ...part.cell.metadata[KEY], question });
}

/** A step is read-only until it ends, so that its outputs are those of the code above them. */
function setMark(cell: ICellModel, mark: Mark): void {
  cell.setMetadata(KEY, mark);
  if (isUnfinished(mark)) {
    cell.setMetadata('editable', false);
  } else {
    cell.deleteMetadata('editable');
  }
}

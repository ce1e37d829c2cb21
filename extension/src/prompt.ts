/** The controls of a run that waits for the user, under its latest step. The kernel draws them. */

import type { Cell } from '@jupyterlab/cells';
import { NotebookActions, type NotebookPanel } from '@jupyterlab/notebook';
import { KernelMessage } from '@jupyterlab/services';
import { markOf, type Prompt } from './format';

/** The kernel takes messages for it off the shell channel, even while a cell runs. */
const COMM = 'ipyrlm.prompts';

export class PromptBox {
  private readonly node = document.createElement('div');
  /** At the foot of the notebook while the controls are out of view. Nothing scrolls unasked. */
  private readonly reminder = document.createElement('button');
  private readonly sight = new IntersectionObserver(entries => {
    this.reminder.hidden = entries.at(-1)?.isIntersecting ?? false;
  });
  private prompt: Prompt | undefined;
  private clicked: Element | null = null;

  constructor(private readonly panel: NotebookPanel) {
    const { node, reminder } = this;
    node.className = 'ipyrlm-prompt';
    // Else the notebook takes Enter, the arrows and single letters for its own commands.
    node.dataset.lmSuppressShortcuts = 'true';
    node.onclick = ({ target }) => {
      const button = (target as Element).closest<HTMLElement>('button[data-action]');
      if (button) {
        this.send(button.dataset.action, button.dataset.value);
      }
    };
    node.onsubmit = event => {
      event.preventDefault();
      this.send(node.querySelector('form')?.dataset.action, node.querySelector('textarea')?.value);
    };
    node.onkeydown = event => this.press(event);
    reminder.className = 'ipyrlm-reminder';
    reminder.onclick = () => void this.reveal();
    panel.node.addEventListener('pointerdown', ({ target }) => {
      this.clicked = (target as Element).closest('.jp-Editor');
    });
    panel.model?.cells.changed.connect(() => queueMicrotask(() => this.attach()), panel);
    panel.disposed.connect(() => this.sight.disconnect());
  }

  show(prompt: Prompt): void {
    if (prompt.html === this.prompt?.html) {
      return; // It is repeated for each new page, and this one may have a reply half typed.
    }
    this.close();
    if (prompt.html) {
      this.prompt = prompt;
      this.node.innerHTML = prompt.html;
      this.reminder.hidden = true;
      this.panel.node.append(this.reminder);
      this.sight.observe(this.replies);
      this.attach();
      if (this.mayTakeFocus()) {
        this.node.querySelector<HTMLElement>('[data-focus]')?.focus({ preventScroll: true });
      }
    }
  }

  close(): void {
    if (this.node.contains(document.activeElement)) {
      this.node.parentElement?.focus({ preventScroll: true });
    }
    this.prompt = undefined;
    this.sight.disconnect();
    this.node.remove();
    this.reminder.remove();
  }

  /** Running the last cell leaves the cursor in a new, empty one, which the user did not choose. */
  private mayTakeFocus(): boolean {
    const focused = document.activeElement;
    if (!(focused instanceof HTMLElement && this.panel.node.contains(focused))) {
      return false;
    }
    if (!focused.isContentEditable) {
      return !focused.matches('input, textarea');
    }
    const view = this.panel.node.getBoundingClientRect();
    const { top, bottom } = this.replies.getBoundingClientRect();
    const isInView = bottom > view.top && top < view.bottom;
    return isInView && !focused.textContent && !this.clicked?.contains(focused);
  }

  private get replies(): Element {
    return this.node.querySelector('.rlm-replies') ?? this.node;
  }

  /** With its steps deleted the run's question, and with that gone too the last cell of all. */
  private get cell(): Cell | undefined {
    const { widgets } = this.panel.content;
    const { run, question } = this.prompt ?? {};
    return (
      widgets.findLast(({ model }) => markOf(model)?.run === run) ??
      widgets.find(({ model }) => model.id === question?.id) ??
      widgets.at(-1)
    );
  }

  private attach(): void {
    const cell = this.prompt && !this.panel.isDisposed ? this.cell : undefined;
    if (cell) {
      const mark = markOf(cell.model);
      const who = mark?.run === this.prompt?.run ? `Step ${mark?.step}` : 'The run';
      this.reminder.textContent = `${who} is waiting for you. Show it`;
      if (this.node.parentNode !== cell.node) {
        cell.node.append(this.node);
      }
    }
  }

  private async reveal(): Promise<void> {
    const { cell } = this;
    if (cell) {
      NotebookActions.expandParent(cell, this.panel.content);
      await this.panel.content.scrollToCell(cell, 'end');
      this.replies.scrollIntoView({ block: 'nearest' });
      this.node.querySelector('textarea')?.focus({ preventScroll: true });
    }
  }

  private press(event: KeyboardEvent): void {
    const sends = event.key === 'Enter' && !event.shiftKey && !event.isComposing;
    if (sends && event.target instanceof HTMLTextAreaElement) {
      event.preventDefault();
      event.target.form?.requestSubmit();
    } else if (event.key === 'Escape') {
      this.node.parentElement?.focus();
    }
  }

  private send(action = '', value = ''): void {
    const kernel = this.panel.sessionContext.session?.kernel;
    const message = KernelMessage.createMessage<KernelMessage.ICommMsgMsg<'shell'>>({
      msgType: 'comm_msg',
      channel: 'shell',
      session: kernel?.clientId ?? '',
      content: { comm_id: COMM, data: { method: 'custom', content: { action, value } } }
    });
    kernel?.sendShellMessage(message).dispose();
  }
}

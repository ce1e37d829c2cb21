/** Follows a notebook's kernel, and turns the parts of its runs into cells. */

import type { CodeCell, ICellModel } from '@jupyterlab/cells';
import type { IMimeBundle } from '@jupyterlab/nbformat';
import type { NotebookPanel } from '@jupyterlab/notebook';
import type { Kernel, KernelMessage, Session } from '@jupyterlab/services';
import { type RunCells, showOutputs } from './cells';
import { isQuestion, KEY, partIn, placedBy, type Question, type Recap, recapIn } from './format';

type Message = KernelMessage.IMessage;
const GONE: Kernel.Status[] = ['restarting', 'autorestarting', 'dead'];

export class Follower {
  /** Runs that this page did not start: it was reloaded since, or it is a second tab. */
  private readonly joined = new Set<string>();

  constructor(
    private readonly panel: NotebookPanel,
    private readonly cells: RunCells,
    private readonly sessions: Session.IManager
  ) {
    const { sessionContext } = panel;
    sessionContext.iopubMessage.connect((_, message) => this.receive(message), panel);
    sessionContext.kernelChanged.connect(() => this.connected(), panel);
    sessionContext.statusChanged.connect((_, status) => {
      if (GONE.includes(status)) {
        cells.abandon(cells.unfinishedRuns());
      }
    }, panel);
    this.adoptInlineRuns();
    void sessionContext.ready.then(() => this.connected());
  }

  private get kernel(): Kernel.IKernelConnection | undefined {
    return this.panel.sessionContext.session?.kernel ?? undefined;
  }

  private connected(): void {
    if (this.panel.isDisposed) {
      return;
    }
    if (!this.kernel) {
      this.cells.abandon(this.cells.unfinishedRuns());
    } else if (this.cells.all.some(isQuestion)) {
      void this.catchUp(this.cells.unfinishedRuns());
    }
  }

  private receive(message: Message): void {
    const request = message.parent_header as KernelMessage.IHeader;
    const ours = request.session === this.kernel?.clientId;
    if (ours && message.header.msg_type === 'execute_input') {
      this.kernel?.registerMessageHook(request.msg_id, output => !partIn(dataOf(output))?.question);
    }
    const [part, recap] = [partIn(dataOf(message)), recapIn(dataOf(message))];
    const { run, question: asked } = part ?? recap ?? {};
    if (!run || !asked) {
      return;
    }
    if (!ours && !this.joined.has(run)) {
      this.join(run, asked);
    }
    const question = this.cells.find(asked.id);
    if (recap) {
      this.replay(recap);
    } else if (part && question) {
      this.cells.place(part, question, true);
    }
  }

  private join(run: string, asked: Question): void {
    this.joined.add(run);
    const sharing = [...this.sessions.running()].filter(s => s.kernel?.id === this.kernel?.id);
    const question = this.cells.find(asked.id);
    if (!question && sharing.length > 1) {
      return; // It was asked in another notebook, or in a console.
    }
    if (!question) {
      this.cells.restore(asked);
    } else if (placedBy(question)?.run !== run) {
      question.sharedModel.setSource(asked.source); // The saved file may have an older wording.
    }
    void this.catchUp([run]);
  }

  /** The request is empty code to any other kernel. It waits its turn, so its runs have ended. */
  private async catchUp(unfinished: string[]): Promise<void> {
    const saved_at = Date.parse(this.panel.context.contentsModel?.last_modified ?? '') / 1000 || 0;
    const request = { code: '', silent: true, store_history: false, stop_on_error: false };
    const future = this.kernel?.requestExecute(request, true, { [KEY]: { saved_at, unfinished } });
    const reply = await future?.done.catch(() => undefined); // A restart cancels it.
    if (!reply || this.panel.isDisposed) {
      return;
    }
    const content = reply.content as { status: string; [KEY]?: Recap[] };
    if (content.status.startsWith('abort')) {
      return this.catchUp(unfinished); // It was queued behind a cell that failed.
    }
    for (const recap of content[KEY] ?? []) {
      this.replay(recap);
    }
    this.cells.abandon(unfinished);
  }

  private replay(recap: Recap): void {
    const question = this.cells.find(recap.question.id);
    if (!isQuestion(question) || this.isBeingRun(question)) {
      return;
    }
    const sameWords = question.sharedModel.getSource() === recap.question.source;
    if (sameWords || placedBy(question)?.run === recap.run) {
      question.clearExecution();
      question.executionCount = recap.execution_count;
      showOutputs(question, recap.outputs);
      for (const part of recap.parts) {
        this.cells.place(part, question, true);
      }
    }
  }

  private isBeingRun(cell: ICellModel): boolean {
    const widget = this.panel.content.widgets.find(each => each.model === cell) as CodeCell;
    return widget.outputArea.future?.isDisposed === false;
  }

  /** nbclient leaves a new run inline, above the cells of the old one. */
  private adoptInlineRuns(): void {
    for (const question of this.cells.all.filter(isQuestion).filter(placedBy)) {
      const outputs = question.outputs.toJSON();
      const parts = outputs.map(output => partIn(output.data as IMimeBundle | undefined));
      const staying = outputs.filter((_, i) => !parts[i]);
      for (const part of parts.filter(each => each !== undefined)) {
        this.cells.place(part, question, question.trusted);
      }
      showOutputs(question, staying);
    }
  }
}

function dataOf(message: Message): IMimeBundle | undefined {
  return (message.content as { data?: IMimeBundle }).data;
}

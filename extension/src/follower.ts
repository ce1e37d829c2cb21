/** Follows a notebook's kernel, and turns the parts of that notebook's runs into cells. */

import type { CodeCell, ICellModel } from '@jupyterlab/cells';
import type { IMimeBundle } from '@jupyterlab/nbformat';
import type { INotebookModel, NotebookPanel } from '@jupyterlab/notebook';
import type { Kernel, KernelMessage } from '@jupyterlab/services';
import { type RunCells, showOutputs } from './cells';
import {
  hasResult,
  isAnswer,
  isQuestion,
  KEY,
  type Part,
  type Prompt,
  partIn,
  placedBy,
  promptIn,
  type Question,
  type Recap,
  recapIn
} from './format';
import { Pages } from './pages';
import { PromptBox } from './prompt';

type Message = KernelMessage.IMessage;
/** What has been heard of a run and not yet written. Each part is under its cell's id. */
type News = { run: string; asked: Question; recap?: Recap; parts: Map<string, Part> };
const GONE: Kernel.Status[] = ['restarting', 'autorestarting', 'dead'];
/** For a second view of a notebook, which shares the first one's connection. */
const latestPrompts = new WeakMap<object, Prompt>();

export class Follower {
  private readonly pages: Pages;
  private readonly prompt: PromptBox;
  /** By question. It waits while another page writes, or while the question is on the clipboard. */
  private readonly unwritten = new Map<string, News>();
  /** Runs that this page did not start: it was reloaded since, or it is a second tab. */
  private readonly joined = new Set<string>();
  /** Each cell's source as this page was given it. With another, it has been edited here. */
  private readonly wordings: Map<string, string>;

  constructor(
    private readonly panel: NotebookPanel,
    private readonly model: INotebookModel,
    private readonly cells: RunCells
  ) {
    const { sessionContext } = panel;
    const writeSoon = () => queueMicrotask(() => this.write());
    this.pages = new Pages(panel, model, writeSoon);
    this.prompt = new PromptBox(panel);
    this.wordings = new Map(cells.all.map(cell => [cell.id, cell.sharedModel.getSource()]));
    model.cells.changed.connect(writeSoon, panel);
    sessionContext.iopubMessage.connect((_, message) => this.receive(message), panel);
    sessionContext.kernelChanged.connect(() => this.connected(), panel);
    sessionContext.statusChanged.connect((_, status) => {
      if (GONE.includes(status)) {
        this.lostKernel();
      }
    }, panel);
    void this.pages.known.then(() => this.adoptInlineRuns());
    const waiting = latestPrompts.get(sessionContext);
    if (this.kernel) {
      this.connected();
    }
    if (waiting) {
      this.showPrompt(waiting);
    }
  }

  private get kernel(): Kernel.IKernelConnection | undefined {
    return this.panel.sessionContext.session?.kernel ?? undefined;
  }

  private connected(): void {
    const { kernel } = this;
    if (!kernel) {
      this.lostKernel();
      return;
    }
    this.closePrompt();
    this.pages.signRequests(kernel);
    if (kernel.name.startsWith('rlm') || this.cells.all.some(isQuestion)) {
      void this.catchUp(this.cells.unfinishedRuns());
    }
  }

  private lostKernel(): void {
    this.closePrompt();
    this.abandon(this.cells.unfinishedRuns());
  }

  private showPrompt(prompt: Prompt): void {
    latestPrompts.set(this.panel.sessionContext, prompt);
    this.prompt.show(prompt);
  }

  private closePrompt(): void {
    latestPrompts.delete(this.panel.sessionContext);
    this.prompt.close();
  }

  private abandon(runs: string[]): void {
    if (!this.panel.isDisposed && this.pages.writesFor()) {
      this.cells.abandon(runs);
    }
  }

  private receive(message: Message): void {
    const request = message.parent_header as KernelMessage.IHeader;
    const ours = request.session === this.kernel?.clientId;
    if (ours && message.header.msg_type === 'execute_input') {
      this.kernel?.registerMessageHook(request.msg_id, output => !partIn(dataOf(output))?.question);
    }
    const data = dataOf(message);
    const [part, recap, prompt] = [partIn(data), recapIn(data), promptIn(data)];
    const { run, question } = part ?? recap ?? prompt ?? {};
    const origin = ours ? this.pages.origin : question?.origin;
    if (!run || !question || origin?.notebook !== this.pages.origin.notebook) {
      return; // It was asked in another notebook, or in a console.
    }
    if (prompt) {
      this.showPrompt(prompt);
    } else {
      this.hear(run, { ...question, origin }, part ? [part] : (recap?.parts ?? []), recap);
    }
  }

  private hear(run: string, asked: Question, parts: Part[], recap?: Recap): void {
    const before = this.unwritten.get(asked.id);
    const news: News = before?.run === run ? before : { run, asked, parts: new Map() };
    news.recap = recap ?? news.recap;
    for (const part of parts) {
      news.parts.set(part.cell.id, part);
    }
    this.unwritten.set(asked.id, news);
    this.write();
  }

  private write(): void {
    for (const [id, news] of this.panel.isDisposed ? [] : this.unwritten) {
      const parts = [...news.parts.values()];
      if (!this.pages.writesFor(news.asked.origin)) {
        if (this.cells.hasPlacedAnswer(id, parts)) {
          this.unwritten.delete(id);
        }
        continue;
      }
      this.join(news);
      const question = this.cells.find(id);
      if (question || (parts.some(isAnswer) && this.cells.hasCellsOf(news.run))) {
        this.unwritten.delete(id);
        this.showOwnOutputs(question, news.recap);
        for (const part of parts) {
          this.cells.place(part, id, true);
        }
      }
    }
  }

  /** The outputs of a question that another page asked come only in a recap. */
  private join({ run, asked, recap }: News): void {
    if (asked.origin?.page !== this.pages.origin.page && !this.joined.has(run)) {
      this.joined.add(run);
      this.restoreIfUnsaved(asked);
      if (!recap?.execution_count) {
        void this.catchUp([run]);
      }
    }
  }

  /** The file lacks a question, or has an older wording, if it has not been saved since. */
  private restoreIfUnsaved({ id, source, origin }: Question): void {
    const isUntouched = this.cells.find(id)?.sharedModel.getSource() === this.wordings.get(id);
    if (!this.model.collaborative && isUntouched && origin?.saved === this.pages.origin.saved) {
      this.cells.restore(id, source);
      this.wordings.set(id, source);
    }
  }

  /** The request is empty code to any other kernel. It waits its turn, so its runs have ended. */
  private async catchUp(unfinished: string[]): Promise<void> {
    const saved_at = Date.parse(this.pages.origin.saved) / 1000 || 0;
    const request = { code: '', silent: true, store_history: false, stop_on_error: false };
    const future = this.kernel?.requestExecute(request, true, { [KEY]: { saved_at, unfinished } });
    const reply = await future?.done.catch(() => undefined); // A restart cancels it.
    await this.pages.known;
    if (!reply || this.panel.isDisposed) {
      return;
    }
    const content = reply.content as { status: string; [KEY]?: Recap[] };
    if (content.status.startsWith('abort')) {
      return this.catchUp(unfinished); // It was queued behind a cell that failed.
    }
    const recaps = content[KEY] ?? [];
    for (const recap of recaps) {
      if (recap.question.origin?.page !== this.pages.origin.page) {
        this.hear(recap.run, recap.question, recap.parts, recap);
      }
    }
    this.abandon(unfinished.filter(run => !recaps.some(recap => recap.run === run)));
  }

  private showOwnOutputs(question: ICellModel | undefined, recap: Recap | undefined): void {
    if (recap && isQuestion(question) && !this.isBeingRun(question)) {
      question.clearExecution();
      question.executionCount = recap.execution_count;
      showOutputs(question, recap.outputs);
    }
  }

  private isBeingRun(cell: ICellModel): boolean {
    const widget = this.panel.content.widgets.find(each => each.model === cell) as CodeCell;
    return widget.outputArea.future?.isDisposed === false;
  }

  /** nbclient leaves a new run inline, above the cells of the old one. */
  private adoptInlineRuns(): void {
    if (this.panel.isDisposed || !this.pages.writesFor()) {
      return;
    }
    for (const question of this.cells.all.filter(isQuestion).filter(placedBy)) {
      const outputs = question.outputs.toJSON();
      const parts = outputs.map(output => partIn(output.data as IMimeBundle | undefined));
      const found = parts.filter(each => each !== undefined);
      if (found.some(hasResult)) {
        for (const part of found) {
          this.cells.place(part, question.id, question.trusted);
        }
        showOutputs(
          question,
          outputs.filter((_, i) => !parts[i])
        );
      }
    }
  }
}

function dataOf(message: Message): IMimeBundle | undefined {
  return (message.content as { data?: IMimeBundle }).data;
}

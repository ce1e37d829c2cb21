/** Which notebook a run belongs to, and which of the pages that show it writes the run's cells. */

import type { INotebookModel, NotebookPanel } from '@jupyterlab/notebook';
import type { Kernel } from '@jupyterlab/services';
import { KEY, ORIGIN, type Origin } from './format';

/** A page that joins a shared notebook hears of the others only when they answer it. */
const MS_TO_HEAR_OF_OTHERS = 1500;

export class Pages {
  /** Until then, this page writes only what it asked for itself. */
  readonly known: Promise<void>;
  private readonly awareness: INotebookModel['sharedModel']['awareness'];
  private hasHeardOfOthers = false;

  /** `onChange` is called when this page may have become the one that writes. */
  constructor(
    private readonly panel: NotebookPanel,
    model: INotebookModel,
    onChange: () => void
  ) {
    this.awareness = model.sharedModel.awareness;
    const delay = model.collaborative ? MS_TO_HEAR_OF_OTHERS : 0;
    this.known = new Promise(resolve => setTimeout(resolve, delay)).then(() => {
      this.hasHeardOfOthers = true;
      onChange();
    });
    if (model.collaborative) {
      this.meetOthers(onChange);
    }
  }

  /** A session outlasts a reload and a rename, and a duplicate or a console has one of its own. */
  get origin(): Origin {
    return {
      notebook: this.panel.sessionContext.session?.id ?? '',
      page: this.awareness.clientID,
      saved: this.panel.context.contentsModel?.last_modified ?? ''
    };
  }

  /** Jupyter has no hook for adding to a request's metadata, other than storing it in the cell. */
  signRequests(kernel: Kernel.IKernelConnection): void {
    const request = kernel.requestExecute.bind(kernel);
    kernel.requestExecute = (content, disposeOnDone, metadata) =>
      request(content, disposeOnDone, { ...metadata, [ORIGIN]: this.origin });
  }

  /** Of pages that share one document, the one that asked or, once it has gone, the oldest. */
  writesFor(origin?: Origin | null): boolean {
    const me = this.awareness.clientID;
    if (origin?.page === me) {
      return true;
    }
    const others = [...this.awareness.getStates()].filter(([id, state]) => id !== me && state[KEY]);
    const since = this.awareness.getLocalState()?.[KEY]?.since;
    const comesFirst = (id: number, theirs: number) =>
      id === origin?.page || (theirs - since || id - me) < 0;
    return this.hasHeardOfOthers && !others.some(([id, state]) => comesFirst(id, state[KEY].since));
  }

  private meetOthers(onChange: () => void): void {
    const { awareness, panel } = this;
    const presence = awareness.getLocalState()?.[KEY] ?? { since: Date.now() };
    const announce = () => awareness.setLocalStateField(KEY, presence);
    // Else the others would wait half a minute to find that this page has gone.
    const leave = () => awareness.setLocalStateField(KEY, null);
    const changed = ({ added }: { added: number[] }) => {
      if (added.length) {
        announce();
      }
      onChange();
    };
    announce();
    awareness.on('change', changed);
    window.addEventListener('pagehide', leave);
    panel.disposed.connect(() => {
      awareness.off('change', changed);
      window.removeEventListener('pagehide', leave);
    });
  }
}

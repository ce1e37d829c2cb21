/** A question is prose, so its cell is not coloured as Python, and its lines wrap. */

import type { Cell } from '@jupyterlab/cells';
import type { Notebook } from '@jupyterlab/notebook';
import { isQuestion } from './format';

const PROSE = 'text/plain';
const CLASS = 'ipyrlm-question';

export function showAsProse(cell: Cell, notebook: Notebook): void {
  const refresh = () => {
    const asks = !cell.isDisposed && isQuestion(cell.model);
    if (asks || (!cell.isDisposed && cell.hasClass(CLASS))) {
      cell.toggleClass(CLASS, asks);
      cell.model.mimeType = asks ? PROSE : notebook.codeMimetype;
    }
  };
  cell.model.contentChanged.connect(refresh, cell);
  // The notebook sets every cell's language again when its kernel starts.
  cell.model.mimeTypeChanged.connect(() => queueMicrotask(refresh), cell);
  refresh();
}

/** Keeps `skip-execution` on the cells that nbclient must pass over. It reads no other metadata. */

import type { ICellModel } from '@jupyterlab/cells';
import type { INotebookModel } from '@jupyterlab/notebook';
import { isEdited, isQuestion, KEY, type Mark, markOf, VERSION } from './format';

const SKIP = 'skip-execution';
const OURS = [SKIP, 'rlm-step', 'rlm-failed'];

export function keepTagged(model: INotebookModel): void {
  let due = false;
  const schedule = () => {
    if (!due) {
      due = true;
      queueMicrotask(() => {
        retag(model.isDisposed ? [] : [...model.cells]);
        due = false;
      });
    }
  };
  model.contentChanged.connect(schedule);
  schedule();
}

function retag(cells: ICellModel[]): void {
  const asks = (id: string | undefined) => isQuestion(cells.find(cell => cell.id === id));
  for (const cell of cells) {
    const stored: Mark | undefined = cell.getMetadata(KEY);
    if (stored?.version !== VERSION || stored.id === undefined) {
      continue;
    }
    const tags: string[] = cell.getMetadata('tags') ?? [];
    const mark = markOf(cell);
    if (!mark) {
      disown(cell, tags);
    } else if (cell.type === 'code') {
      // A question runs its own steps. Without it, they are a script like any other.
      const ended = mark.status === 'ok' || mark.status === 'error';
      const skip = !isEdited(cell, mark) && (asks(mark.question) || !ended);
      if (skip !== tags.includes(SKIP)) {
        cell.setMetadata('tags', skip ? [...tags, SKIP] : tags.filter(tag => tag !== SKIP));
      }
    }
  }
}

function disown(copy: ICellModel, tags: string[]): void {
  copy.deleteMetadata(KEY);
  copy.deleteMetadata('editable');
  copy.setMetadata(
    'tags',
    tags.filter(tag => !OURS.includes(tag))
  );
}

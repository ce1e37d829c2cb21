/** Tells the model's cells from copies, and keeps `skip-execution` on those that nbclient must skip. */

import type { ICellModel } from '@jupyterlab/cells';
import type { INotebookModel } from '@jupyterlab/notebook';
import {
  isEdited,
  isQuestion,
  isUnfinished,
  KEY,
  type Mark,
  markOf,
  placedBy,
  VERSION
} from './format';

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
    const mark = markOf(cell) && asks(stored.question) ? stored : adopt(cell, stored, cells);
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

/** Pasting or splitting gives a cell or its question a new id. The one above may be missing it. */
function adopt(cell: ICellModel, stored: Mark, cells: ICellModel[]): Mark | undefined {
  const question = cells.slice(0, cells.indexOf(cell)).findLast(isQuestion);
  const record = question && placedBy(question);
  const isOriginal = (mark?: Mark) =>
    mark?.question === question?.id && mark?.run === stored.run && mark.step === stored.step;
  if (
    !record?.placed.includes(stored.id) ||
    isUnfinished(stored) ||
    cells.map(markOf).some(isOriginal)
  ) {
    return markOf(cell);
  }
  question?.setMetadata(KEY, { ...record, placed: [...new Set([...record.placed, cell.id])] });
  cell.setMetadata(KEY, { ...stored, id: cell.id, question: question?.id });
  return markOf(cell);
}

function disown(copy: ICellModel, tags: string[]): void {
  copy.deleteMetadata(KEY);
  copy.deleteMetadata('editable');
  copy.setMetadata(
    'tags',
    tags.filter(tag => !OURS.includes(tag))
  );
}

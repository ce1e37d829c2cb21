/** What the kernel sends, and what is stored in a cell's metadata. See docs/cells.md. */

import type { ICellModel, ICodeCellModel } from '@jupyterlab/cells';
import type { IMimeBundle, IOutput } from '@jupyterlab/nbformat';

export const KEY = 'ipyrlm';
export const VERSION = 1;
const MIME_TYPES = ['application/vnd.ipyrlm.step+json', 'application/vnd.ipyrlm.answer+json'];
const RECAP = 'application/vnd.ipyrlm.recap+json';
const MAGIC = /^\s*%%rlm(\s|$)/;

export type Status =
  | ('writing' | 'waiting' | 'running' | 'ok' | 'error' | 'interrupted' | 'not_run')
  | ('complete' | 'partial' | 'blocked');

/** On a cell that the model wrote. */
export type Mark = {
  version: number;
  id: string;
  run: string;
  question?: string;
  step: number | 'answer';
  status: Status;
  written: string;
  reason?: string;
  notes?: string[];
  replayed?: boolean;
  code?: string;
};

/** On a question. A cell that was placed and is now missing was deleted by the user. */
export type Placed = { version: number; run: string; placed: string[] };

export type Question = { id: string; source: string };

/** A step as it now stands, or the answer. */
export type Part = {
  version: number;
  run: string;
  question: Question | null;
  cell: {
    id: string;
    cell_type: 'code' | 'markdown';
    source: string;
    metadata: { [KEY]: Mark; tags?: string[] };
  };
  outputs?: IOutput[];
  execution_count?: number | null;
};

export type Recap = {
  run: string;
  question: Question;
  /** Null while the run goes on. */
  execution_count: number | null;
  outputs: IOutput[];
  parts: Part[];
};

/** A part of another version is left alone, and so shows inline. */
export function partIn(bundle: IMimeBundle | undefined): Part | undefined {
  return MIME_TYPES.map(type => bundle?.[type] as Part | undefined).find(
    part => part?.version === VERSION && part.cell
  );
}

export function recapIn(bundle: IMimeBundle | undefined): Recap | undefined {
  const recap = bundle?.[RECAP] as (Recap & { version: number }) | undefined;
  return recap?.version === VERSION ? recap : undefined;
}

export function isCode(cell: ICellModel | undefined): cell is ICodeCellModel {
  return cell?.type === 'code';
}

export function isQuestion(cell: ICellModel | undefined): cell is ICodeCellModel {
  return isCode(cell) && MAGIC.test(cell.sharedModel.getSource());
}

/** Undefined for the user's own cells, and copies of the model's are among those. */
export function markOf(cell: ICellModel): Mark | undefined {
  const mark: Mark | undefined = cell.getMetadata(KEY);
  return mark?.version === VERSION && mark.id === cell.id ? mark : undefined;
}

export function placedBy(question: ICellModel): Placed | undefined {
  const record: Placed | undefined = question.getMetadata(KEY);
  return record?.version === VERSION && record.placed ? record : undefined;
}

export function isEdited(cell: ICellModel, mark: Mark): boolean {
  return cell.sharedModel.getSource() !== mark.written;
}

export function isUnfinished(mark: Mark): boolean {
  return mark.status === 'writing' || mark.status === 'waiting' || mark.status === 'running';
}

/** What the kernel sends, and a cell's metadata. See docs/topics/stored-formats.md. */

import type { ICellModel, ICodeCellModel } from '@jupyterlab/cells';
import type { IMimeBundle, IOutput } from '@jupyterlab/nbformat';

export const KEY = 'ipyrlm';
export const ORIGIN = 'ipyrlm.origin';
export const VERSION = 1;
const MIME_TYPES = ['application/vnd.ipyrlm.step+json', 'application/vnd.ipyrlm.answer+json'];
const RECAP = 'application/vnd.ipyrlm.recap+json';
const PROMPT = 'application/vnd.ipyrlm.prompt+json';
const RUNNING = 'application/vnd.ipyrlm.running+json';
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
  remark?: string;
  declined?: boolean;
  replayed?: boolean;
  code?: string;
};

/** On a question. A cell that was placed and is now missing was deleted by the user. */
export type Placed = { version: number; run: string; placed: string[] };

/** Where a request came from. `saved` is when its notebook had last been saved. */
export type Origin = { notebook: string; page: number; saved: string };

export type Question = { id: string; source: string; origin?: Origin | null };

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

/** What a run is waiting to hear from the user. With no HTML, it has heard it. */
export type Prompt = { run: string; question: Question; html: string | null };

/** A part of another version is left alone, and so shows inline. */
export function partIn(bundle: IMimeBundle | undefined): Part | undefined {
  return MIME_TYPES.map(type => bundle?.[type] as Part | undefined).find(
    part => part?.version === VERSION && part.cell
  );
}

export function recapIn(bundle: IMimeBundle | undefined): Recap | undefined {
  return ofThisVersion(bundle?.[RECAP]);
}

export function promptIn(bundle: IMimeBundle | undefined): Prompt | undefined {
  return ofThisVersion(bundle?.[PROMPT]);
}

/** The run whose panel this output is, if that run had not ended. */
export function runningIn(output: IOutput): string | undefined {
  return ofThisVersion<{ run: string }>((output.data as IMimeBundle | undefined)?.[RUNNING])?.run;
}

function ofThisVersion<Data>(data: unknown): Data | undefined {
  return (data as { version?: number } | undefined)?.version === VERSION
    ? (data as Data)
    : undefined;
}

/** A step that has begun to run, or a complete answer. Nothing less replaces an earlier run. */
export function hasResult(part: Part): boolean {
  return Boolean(part.execution_count) || part.cell.metadata[KEY].status === 'complete';
}

export function isAnswer(part: Part): boolean {
  return part.cell.metadata[KEY].step === 'answer';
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

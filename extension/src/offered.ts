/** Code that a view offers, such as the range dragged on a timeline, goes into a cell below it. */

import type { ICellModel } from '@jupyterlab/cells';
import type { Notebook } from '@jupyterlab/notebook';
import { isCode } from './format';

export function writeOfferedCode(notebook: Notebook): void {
  const written = new WeakMap<ICellModel, string>();
  notebook.node.addEventListener('ipyrlm-code', event => {
    const { model, widgets } = notebook;
    const source = String((event as CustomEvent).detail);
    const index = widgets.findIndex(cell => cell.node.contains(event.target as Node)) + 1;
    if (!model || model.readOnly || !index) {
      return;
    }
    const next = widgets[index]?.model;
    // A second try replaces the first, unless the user has run or changed it.
    if (isCode(next) && !next.executionCount && written.get(next) === next.sharedModel.source) {
      next.sharedModel.setSource(source);
    } else {
      model.sharedModel.insertCell(index, {
        cell_type: 'code',
        source,
        metadata: { trusted: true }
      });
    }
    written.set(model.cells.get(index), source);
    notebook.deselectAll();
    notebook.activeCellIndex = index;
    const cell = notebook.widgets[index];
    void notebook.scrollToItem(index, 'auto').then(async () => {
      await cell?.ready;
      cell?.editor?.focus();
      cell?.editor?.setCursorPosition({ line: 0, column: source.length });
    });
  });
}

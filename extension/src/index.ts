import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import type { Cell } from '@jupyterlab/cells';
import type { Notebook, NotebookPanel } from '@jupyterlab/notebook';
import { RunCells } from './cells';
import { Follower } from './follower';
import { keepHeaded } from './header';
import { writeOfferedCode } from './offered';
import { showAsProse } from './questions';
import { keepTagged } from './tags';

async function attach(panel: NotebookPanel): Promise<void> {
  await panel.context.ready;
  if (panel.isDisposed || !panel.model) {
    return;
  }
  const cells = new RunCells(panel.content, panel.model);
  keepTagged(panel.model);
  onEachCell(panel.content, cell => {
    keepHeaded(cell, cells);
    showAsProse(cell, panel.content);
  });
  writeOfferedCode(panel.content);
  new Follower(panel, panel.model, cells);
}

/** Calls `watch` once with each cell that the notebook has, or comes to have. */
function onEachCell(notebook: Notebook, watch: (cell: Cell) => void): void {
  const watched = new WeakSet<Cell>();
  const watchNew = () => {
    for (const cell of notebook.widgets.filter(each => !watched.has(each))) {
      watched.add(cell);
      watch(cell);
    }
  };
  notebook.model?.cells.changed.connect(watchNew, notebook);
  watchNew();
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: 'ipyrlm:cells',
  description: "Shows the model's steps and its answer as cells below the question.",
  autoStart: true,
  activate(app) {
    app.docRegistry.addWidgetExtension('Notebook', {
      createNew: (panel: NotebookPanel) => void attach(panel)
    });
  }
};

export default plugin;

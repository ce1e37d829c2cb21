import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { RunCells } from './cells';
import { Follower } from './follower';
import { keepHeaded } from './header';
import { keepTagged } from './tags';

async function attach(panel: NotebookPanel): Promise<void> {
  await panel.context.ready;
  if (panel.isDisposed || !panel.model) {
    return;
  }
  const cells = new RunCells(panel.content, panel.model);
  keepTagged(panel.model);
  keepHeaded(panel.content, cells);
  new Follower(panel, panel.model, cells);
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

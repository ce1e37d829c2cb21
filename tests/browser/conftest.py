"""One Jupyter server with JupyterLab and Notebook 7, a loopback model, and Chromium.

A test takes `open_notebook` and `model`. It runs in JupyterLab, or with `each_app` in both.
A module that overrides `collaborative` gets a server with jupyter-collaboration on.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

from driving import LOG, pointed_at, wait_until
from loopback import Loopback

EXTENSION = Path(__file__).parents[2] / "extension" / "labextension"
KERNEL = {"name": "rlm", "display_name": "Python (RLM)", "language": "python"}
PANEL = "window.jupyterapp.shell.currentWidget"
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
SETTINGS = {
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/docmanager-extension:plugin": {"autosave": False},
}
COLLABORATION = ["@jupyter/collaboration-extension", "@jupyter/docprovider-extension"]
expect.set_options(timeout=30_000)


class Jupyter:
    """`root` is the folder of the notebooks, and holds `app.log`."""

    def __init__(self, folder, url, token):
        self.folder, self.root, self.url, self.token = folder, folder / "root", url, token
        self.api = httpx.Client(base_url=f"{url}api/", params={"token": token}, timeout=60)

    def wait_for_kernel(self):
        wait_until(lambda: self.api.get("kernels").json()[0]["execution_state"] == "idle")

    def reset(self):
        for session in self.api.get("sessions").json():
            self.api.delete(f"sessions/{session['id']}")
        for kept in ("home", "settings", "workspaces"):
            shutil.rmtree(self.folder / kept, ignore_errors=True)
        for plugin, values in SETTINGS.items():
            path = self.folder / "settings" / f"{plugin.replace(':', '/')}.jupyterlab-settings"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(values))


class OpenNotebook:
    """A notebook in a page. `remote` lists the requests, all refused, for other hosts."""

    def __init__(self, page, jupyter, path, remote):
        self.page, self.jupyter, self.path, self.remote = page, jupyter, path, remote

    def js(self, body, argument=None):
        """Evaluate an expression, in which `panel` is the notebook's widget."""
        return self.page.evaluate(f"arg => {{ const panel = {PANEL}; return {body} }}", argument)

    def until(self, condition, argument=None):
        script = f"arg => {{ const panel = window.jupyterapp && {PANEL}; return {condition} }}"
        self.page.wait_for_function(script, arg=argument, polling=50)

    def command(self, name, wait=True, **arguments):
        call = "window.jupyterapp.commands.execute(...arg)"
        self.js(f"{call}.then(() => null)" if wait else f"void {call}", [name, arguments])

    def cell(self, index):
        return self.page.locator(f".jp-Notebook .jp-Cell[data-windowed-list-index='{index}']")

    def cells(self):
        """As they would be saved."""
        return nbformat.from_dict(self.js("panel.model.sharedModel.toJSON()")).cells

    def outline(self):
        """Each of the model's cells as its step, and each of the user's as its source."""
        return [c.metadata.get("ipyrlm", {}).get("step", c.source) for c in self.cells()]

    def wait_for_outline(self, *outline):
        each = "cell => cell.getMetadata('ipyrlm')?.step ?? cell.sharedModel.source"
        found = f"JSON.stringify([...(panel?.model?.cells ?? [])].map({each}))"
        try:
            self.until(f"{found} === JSON.stringify(arg)", outline)
        finally:
            assert self.outline() == list(outline)

    def reword(self, index, source):
        self.js("panel.model.cells.get(arg[0]).sharedModel.setSource(arg[1])", [index, source])

    def select(self, index):
        self.js("(panel.content.activeCellIndex = arg, panel.content.deselectAll())", index)

    def run(self, index, wait=True):
        self.select(index)
        self.command("notebook:run-cell", wait)

    def run_all(self, wait=True):
        self.command("notebook:run-all-cells", wait)

    def wait_for_kernel(self):
        self.until("panel?.sessionContext?.session?.kernel?.status === 'idle'")

    def wait_for_connection(self):
        self.until("panel?.sessionContext?.session?.kernel?.connectionStatus === 'connected'")

    def reload(self):
        self.page.reload()
        self.wait_for_connection()

    def leave(self):
        """Returns a function that opens the page again."""
        address = self.page.url
        self.page.goto("about:blank")
        return lambda: self.page.goto(address)

    def save(self):
        self.js("panel.context.save()")
        return nbformat.read(self.path, as_version=4)

    def reopen_on_a_fresh_kernel(self):
        self.save()
        self.js("panel.sessionContext.shutdown()")
        self.reload()
        self.wait_for_kernel()

    def theme(self, name):
        """`name` is "Light" or "Dark"."""
        self.command("apputils:change-theme", theme=f"JupyterLab {name}")
        expect(self.page.locator("body")).to_have_attribute(
            "data-jp-theme-name", f"JupyterLab {name}"
        )
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)


@pytest.fixture(scope="session")
def shared_model():
    with Loopback() as server:
        yield server


@pytest.fixture
def model(shared_model):
    shared_model.calls.clear()
    return shared_model


@pytest.fixture
def collaborative():
    return False


@pytest.fixture(scope="session")
def servers(tmp_path_factory, shared_model):
    with ExitStack() as running:
        yield cache(
            lambda collaborative: running.enter_context(
                serving(tmp_path_factory.mktemp("jupyter"), shared_model, collaborative)
            )
        )


@pytest.fixture
def jupyter(servers, collaborative):
    return servers(collaborative)


@contextmanager
def serving(folder, shared_model, collaborative):
    token = secrets.token_hex(16)
    (folder / "config" / "labconfig").mkdir(parents=True)
    (folder / "config" / "labconfig" / "page_config.json").write_text(
        json.dumps({"disabledExtensions": dict.fromkeys(COLLABORATION, not collaborative)})
    )
    (folder / "root").mkdir()
    (folder / "root" / "app.log").write_text(LOG)
    # An editable install holds a copy of the extension, which may be older than the checkout's.
    (folder / "data" / "labextensions").mkdir(parents=True)
    if EXTENSION.exists():
        (folder / "data" / "labextensions" / "ipyrlm").symlink_to(EXTENSION)
    places = {
        "IPYRLM_HOME": "home",
        "IPYTHONDIR": "ipython",
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_PATH": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
    }
    environment = os.environ | pointed_at(shared_model) | {"JUPYTER_TOKEN": token}
    environment |= {name: str(folder / place) for name, place in places.items()}
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--ServerApp.jpserver_extensions=jupyter_lsp=False",
        f"--ServerApp.jpserver_extensions=jupyter_server_ydoc={collaborative}",
        f"--ServerApp.jpserver_extensions=jupyter_server_fileid={collaborative}",
        "--LabApp.expose_app_in_browser=True",
        "--JupyterNotebookApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    with (folder / "server.log").open("w") as log:
        command = [sys.executable, "-m", "jupyterlab", *options]
        process = subprocess.Popen(
            command, cwd=folder / "root", env=environment, stdout=log, stderr=log
        )
    try:
        started = folder / "runtime" / f"jpserver-{process.pid}.json"
        wait_until(lambda: started.exists() and started.read_text().endswith("}"), seconds=90)
        yield Jupyter(folder, json.loads(started.read_text())["url"], token)
    finally:
        process.terminate()
        process.wait(60)


@pytest.fixture(scope="session")
def pixel_ratio():
    return 1


@pytest.fixture(scope="session")
def chromium(tmp_path_factory, pixel_ratio):
    """One profile for all tests, because each would otherwise fetch and compile Jupyter again."""
    program = shutil.which("chromium")
    assert program, "The browser tests need `chromium` on PATH."
    with sync_playwright() as playwright:
        context = playwright.chromium.launch_persistent_context(
            tmp_path_factory.mktemp("profile"),
            executable_path=program,
            args=QUIET,
            device_scale_factor=pixel_ratio,
            viewport={"width": 1200, "height": 1400},
        )
        context.set_default_timeout(60_000)
        yield context
        context.close()


@pytest.fixture(params=["lab", "notebook"])
def each_app(request):
    return request.param


@pytest.fixture
def open_notebook(request, jupyter, chromium, model):
    """Opens a notebook of these cells (code, or nbformat's), or that at `path`, in a new page."""
    app = request.getfixturevalue("each_app") if "each_app" in request.fixturenames else "lab"
    jupyter.reset()
    pages, remote = [], []

    def note_if_remote(request):
        if urlsplit(request.url).hostname not in ("127.0.0.1", None):
            remote.append(request.url)

    def without_extension(route):
        route.fulfill(content_type="text/javascript", body="")

    def open_(*cells, extension=True, path=None):
        if path is None:
            path = jupyter.root / f"{secrets.token_hex(4)}.ipynb"
            cells = [nbformat.v4.new_code_cell(c) if isinstance(c, str) else c for c in cells]
            metadata = {"kernelspec": KERNEL}
            nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), path)
        page = chromium.new_page()
        pages.append(page)
        page.on("request", note_if_remote)
        if not extension:
            page.route("**/extensions/ipyrlm/**", without_extension)
        view = f"doc/workspaces/page-{len(pages)}/tree" if app == "lab" else "notebooks"
        page.goto(f"{jupyter.url}{view}/{path.name}?token={jupyter.token}")
        notebook = OpenNotebook(page, jupyter, path, remote)
        if cells:
            notebook.wait_for_kernel()
        else:  # Its kernel may be busy.
            notebook.wait_for_connection()
        expect(page.locator("#jupyterlab-splash")).to_have_count(0)
        return notebook

    yield open_
    for page in pages:
        page.close()

"""Use each dependency of an installed ipyrlm enough to matter. `test_packaging.py` does."""

import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from checkouts import Checkout
from driving import LOG, by_question, cell, pointed_at
from loopback import Loopback

CODE = {
    "a.py": "def in_python():\n    print('connection lost')\n",
    "a.c": "int in_c(void) { return 0; }\n",
    "a.cpp": "int in_cpp() { return 0; }\n",
    "a.go": "package a\nfunc in_go() {}\n",
    "A.java": "class in_java {}\n",
    "a.js": "function in_javascript() {}\n",
    "a.rs": "fn in_rust() {}\n",
    "a.ts": "function in_typescript(): void {}\n",
}
LOOK = """
import matplotlib.pyplot as plt
errors = log.grep("ERROR")
plt.plot([1, 2]); plt.savefig(__import__("io").BytesIO()); plt.show()
assert len(log.templates()) == 5 and errors.count("connection") == 2
assert log.sql("SELECT count(*) FROM log WHERE level = 'ERROR'").item() == 3
assert table.where("price > 2").frame()["price"].sum() == 7
assert repo.blame("a.py")["author"].to_list() == ["Test"] * 3
assert repo.blame("a.py")["commit"].n_unique() == 2 and "+pass" in str(repo.diff("HEAD~1"))
assert len(repo.symbols()) == 8 and len(repo.match("print($A)")) == 1
try:
    open("/etc/passwd")
    confined = False
except PermissionError:
    confined = True
"""
ROOT = f"""
log, repo, table = app_log, shop_repo, rlm_open("data.csv", kind="table"){LOOK}
log.timeline()
child = sub_RLM("Child looks.", dict(log=log, table=table, repo=repo.with_history()))
assert child.status == "complete", child.text
FINAL(f"{{confined}} {{child.value}} {{llm_query('once')}}", claims=[claim("It failed.", errors)])
"""
CHILD = f"{LOOK}FINAL(confined)"
GIVE_UP = cell("FINAL('failed')")

DOWNLOAD = """
import threading
import ipyrlm.models.local.convert, ipyrlm.models.local.model, onnxruntime, tokenizers
from ipyrlm.core.progress import Silent
from ipyrlm.models.local import weights

class Progress(Silent):
    def progress(self, label, done, total):
        self.last = done, total

progress = Progress()
file = weights.locate("owner/repo/tiny.gguf")(weights.Preparation(progress, threading.Event()))
print(file.read_text(), *progress.last)
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def uv(*arguments):
    return run(sys.executable, "-m", "uv", *arguments)


def ask_about_everything(environment, folder):
    """The confined kernel and a child each read a log, a table and a repository, and draw."""
    (folder / "app.log").write_text(LOG)
    (folder / "data.csv").write_text("item,price\ntea,3\ncake,4\n")
    checkout = Checkout(folder / "shop", None)
    checkout.commit(CODE)
    checkout.commit({"a.py": CODE["a.py"] + "pass\n"})
    model = by_question(Root=[cell(ROOT), GIVE_UP], Child=[cell(CHILD), GIVE_UP])
    with Loopback(model) as server:
        answer = run(
            *(environment / "bin/ipyrlm", "ask", "Root looks.", "app.log", "data.csv", "shop"),
            *("--report", "report.html", "--notebook", "run.ipynb"),
            cwd=folder,
            env=os.environ | pointed_at(server),
        )
    assert answer.startswith("True True echo once\n"), [call.prompt for call in server.calls[1:]]
    assert "connection lost" in (folder / "report.html").read_text()
    assert "image/png" in (folder / "run.ipynb").read_text()


def download_a_model(environment, folder):
    others = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    with _hub(b"weights") as url:
        hub = {"HF_ENDPOINT": url, "HF_HOME": str(folder / "hub"), "HF_HUB_DISABLE_TELEMETRY": "1"}
        said = run(environment / "bin/python", "-c", DOWNLOAD, cwd=folder, env=others | hub)
    assert said == "weights 7 7\n"


@contextmanager
def _hub(content):
    class Files(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", '"tiny"')
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()

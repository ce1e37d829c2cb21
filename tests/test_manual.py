"""The examples in the README and the manual run as they are written, in order on each page.

A page starts with `log` open, among the files that `write_files` makes, and with a scripted model
behind a hosted one's name. A block that follows "Save this as `NAME`" is saved. To leave a block
out, put `<!-- not run: WHY -->` on the line above it.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import msgspec
import pytest
from dulwich import porcelain
from markdown_it import MarkdownIt

from bundling import tarred, zipped
from choosing_model import choosing
from driving import cell, kernel, pointed_at
from ipyrlm.cli import _parser
from ipyrlm.core.cells import Persona
from ipyrlm.store import settings_layers
from labelling_model import knowing
from loopback import Loopback

pytestmark = pytest.mark.programs
PROJECT = Path(__file__).parents[1]
PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/**/*.md"))]
ONLY_PARSED = ("lab", "install")
"""These are not run: `lab` never ends, and `install` would change the user's Jupyter."""
CLUSTER = """from dask.distributed import LocalCluster
cluster = LocalCluster(n_workers=1, processes=False, dashboard_address=None, protocol="inproc")"""


def examples(page):
    """Each block's line, language and text, and the paragraph before it."""
    found, before = [], ""
    for token in MarkdownIt().parse(page.read_text("utf-8")):
        if token.type == "fence" and not before.startswith("<!-- not run: "):
            language = "python" if token.content.startswith("%") else token.info
            if language:
                found.append((token.map[0] + 1, language, token.content, before))
        before = "" if token.type == "fence" else token.content or before
    return found


def write_files(folder):
    notebooks = PROJECT / "notebooks"
    code = "import sample_log, sample_repo; sample_repo.write('.'); sample_log.write('app.log')"
    run(folder, [sys.executable, "-c", code], PYTHONPATH=str(notebooks))
    run(folder, ["sh", "-c", "head -n 50 app.log | gzip > app.log.1.gz"])
    shutil.copytree(PROJECT / "docs" / "evaluation", folder / "docs" / "evaluation")
    (folder / "jobs.log").write_text("7~ERROR~2026-03-14 09:00:00~Out of paper\n" * 3)
    files = {"var/log/app.log": (folder / "app.log").read_text(), "orders.csv": "id,sum\n1,5\n"}
    (folder / "hosts").mkdir()
    (folder / "support.zip").write_bytes(zipped(files))
    for name in ("support.tar.gz", "hosts/web1.tgz"):
        (folder / name).write_bytes(tarred(files, "gz"))
    porcelain.init(folder).refs.set_symbolic_ref(b"HEAD", b"refs/heads/main")
    porcelain.add(folder, list(map(str, folder.glob("shop/**/*.py"))))
    for tag in (b"v1.4", b"v1.5"):
        porcelain.commit(folder, b"Generate", author=b"test <>", committer=b"test <>", sign=False)
        porcelain.tag_create(folder, tag)


def respond(call):
    if call.messages[0][0] == "system":
        return cell("FINAL('Seen.', claims=[claim('It has lines.', context.grep('.').head(1))])")
    if labels := re.search(r"these labels: (.*)", call.prompt):
        return knowing(lambda _: json.loads(labels[1])[0])(call)
    if '"findings"' in call.prompt:
        return json.dumps({"findings": [{"statement": "Seen.", "ids": [1]}], "answer": "Seen."})
    if '<data from="items">' in call.prompt:
        return choosing(lambda text: "answered" in text, r"in (\d+) ms")(call)
    return "Seen."


def run(folder, command, *, check=True, **environment):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command,
        cwd=folder,
        env=os.environ | {"PATH": path} | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done


class Reader:
    """Does with each block what a reader would."""

    def __init__(self, folder, driver, environment):
        self.folder, self.driver, self.environment = folder, driver, environment

    def python(self, code):
        assert not re.search(r"(?<!session)://", code), "A test may not reach the network."
        if "Client(cluster)" in code:
            self.driver.ok(CLUSTER)
        ran = self.driver.run(code, typed=["a-made-up-key"] * code.count("%rlm key"))
        assert ran.reply["status"] == "ok", ran.error
        assert "Failure(" not in ran.everything
        assert not code.startswith("%%rlm") or ran.answer["status"] == "complete", ran.answer

    def sh(self, text):
        """Runs only the `ipyrlm` commands, since the others install things or take minutes."""
        pattern = r"^(?:\$ )?(?:\w+=\S+ +)*(ipyrlm .*)"
        for line in re.findall(pattern, text.replace("\\\n", ""), re.MULTILINE):
            words = shlex.split(line.partition(" > ")[0], comments=True)[1:]
            options, _ = _parser().parse_known_args(words)
            if options.command in ONLY_PARSED:
                continue
            # With no one to agree to the cost, a comparison stops once it has read its tasks.
            asks = options.command == "eval" and not options.yes
            done = run(self.folder, ["sh", "-c", line], check=not asks, **self.environment)
            assert not asks or "--yes" in done.stderr, done.stderr

    console = sh

    def toml(self, text):
        if "prompt" in (values := tomllib.loads(text)):
            msgspec.convert(values | {"name": "example"}, Persona)
        else:
            settings_layers._read(Path("settings.toml"), text.encode())

    def json(self, text):
        for document in [text] if text.startswith(("{\n", "[\n")) else text.splitlines():
            json.loads(document)


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    with Loopback(respond) as server, kernel(folder, **pointed_at(server)) as driver:
        write_files(folder)
        # The guide's reader works in the lessons' folder, beside the writers of sample data.
        driver.ok(f"import sys; sys.path.append({str(PROJECT / 'notebooks')!r})")
        yield Reader(folder, driver, pointed_at(server))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples(page)],
    ids=lambda page: f"{page.parent.name}-{page.stem}",
)
def test_the_examples_run(reader, page):
    reader.driver.ok("%reset -f\n%rlm reset\nlog = rlm_open('app.log')")
    for line, language, text, before in examples(page):
        print(f"{page.name}:{line}")
        if name := re.search(r"Save this as\s`([\w.]+)`", before):
            one_of_each = re.sub(r'"count": \d+', '"count": 1', text)  # Tasks are slow to make.
            (reader.folder / name[1]).write_text(one_of_each)
        if language not in ("text", "markdown", "diff"):
            getattr(reader, language)(text)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("python", "log.no_such_call()"),
        ("python", "%%rlm --no-such-option\nWhy?"),
        ("sh", "ipyrlm verify missing.json app.log"),
        ("toml", "version = 1\nmax_cots = 1"),
    ],
)
def test_a_wrong_example_fails(reader, language, text):
    with pytest.raises((AssertionError, settings_layers.UsageError)):
        getattr(reader, language)(text)

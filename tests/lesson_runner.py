"""Run the lessons in a copy of their folder. As a command, also save them with the new outputs.

python tests/lesson_runner.py [NUMBER…]

The command adds to a lesson's recording. To be rid of replies that are no longer used, delete it.
"""

import base64
import io
import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import nbformat
from PIL import Image

from driving import kernel
from ipyrlm.core.folders import cache_folder

PROJECT = Path(__file__).parents[1]
NOTEBOOKS = PROJECT / "notebooks"
LESSONS = sorted(NOTEBOOKS.glob("*.ipynb"))
RESULT = PROJECT / "docs" / "evaluation" / "result.json"
_KEPT_TYPES = ("text/plain", "text/html", "text/markdown", "image/png")
_SECONDS_FOR_A_CELL = 3_600


def run(lesson, folder, *, small, times=1, models=None):
    """The notebook with its outputs, and the text that its solutions then printed.

    A cell's `metadata.lesson` has what is `typed` at its prompts, and its `small` source. Each cell
    is run `times` in a row, and so is the whole lesson, as a student might. Without a folder of
    `models`, there are none, and none can be downloaded.
    """
    notebook = nbformat.read(lesson, as_version=4)
    copy = folder / "lessons"
    if not copy.exists():
        shutil.copytree(NOTEBOOKS, copy, ignore=shutil.ignore_patterns("data"))
    environment = {"IPYRLM_MODELS": str(models or folder / "models")}
    if not models:
        environment |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(folder / "hub")}
    cells = [cell for cell in notebook.cells if cell.cell_type == "code" and cell.source]
    solutions = [block for cell in notebook.cells for block in _solution(cell)]
    with kernel(copy, **environment) as driver:
        for cell in [*cells, *solutions] * times:
            for _ in range(times):
                _run_cell(driver, cell, small)
    return notebook, text_of(solutions)


def text_of(cells):
    outputs = (output for cell in cells for output in cell.get("outputs", ()))
    return "\n".join(o.get("text") or o.get("data", {}).get("text/plain", "") for o in outputs)


def _solution(cell):
    """A solution is folded away in Markdown, where neither Run All nor a glance gives it away."""
    folded = cell.cell_type == "markdown" and cell.source.startswith("<details>")
    blocks = re.findall(r"^```python\n(.*?)^```", cell.source, re.M | re.S) if folded else []
    return [nbformat.v4.new_code_cell(block) for block in blocks]


def _run_cell(driver, cell, small):
    extra = cell.metadata.get("lesson", {})
    source = extra.get("small", cell.source) if small else cell.source
    typed = extra.get("typed", ())
    ran = driver.finish(driver.start(source, stdin=bool(typed)), typed, _SECONDS_FOR_A_CELL)
    assert ran.reply["status"] == "ok", f"{source}\n{ran.error}"
    assert len(ran.prompts) == len(typed), (source, ran.prompts)
    cell.execution_count = ran.reply["execution_count"]
    cell.outputs = _outputs(ran.messages)


def _outputs(messages):
    outputs, displays = [], {}
    for message in messages:
        kind, content = message["msg_type"], message["content"]
        name = (content.get("transient") or {}).get("display_id")
        if kind == "update_display_data" and name in displays:
            displays[name].data = content["data"]
        elif kind == "stream" and outputs and outputs[-1].get("name") == content["name"]:
            outputs[-1].text += content["text"]
        elif kind in ("stream", "display_data", "execute_result"):
            outputs.append(nbformat.v4.output_from_msg(message))
            displays[name] = outputs[-1]
    return [_for_reading(output) for output in outputs if not _is_progress(output)]


def _is_progress(output):
    return any("progress" in kind for kind in output.get("data", ()))


def _for_reading(output):
    """Our own types repeat the HTML for the extension, and a plot needs few colours."""
    if "data" in output:
        output.data = {kind: output.data[kind] for kind in _KEPT_TYPES if kind in output.data}
        if "image/png" in output.data:
            picture, smaller = io.BytesIO(base64.b64decode(output.data["image/png"])), io.BytesIO()
            drawn = Image.open(picture).convert("RGBA")
            on_white = Image.alpha_composite(Image.new("RGBA", drawn.size, "white"), drawn)
            fewer = on_white.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
            fewer.save(smaller, "PNG", optimize=True)
            output.data["image/png"] = base64.b64encode(smaller.getvalue()).decode()
    return output


def record(lesson, models):
    """Ask the real model whatever the lesson's recording lacks."""
    name = Path("recordings", f"lesson-{int(lesson.name[:2])}.jsonl")
    if name.as_posix() in lesson.read_text("utf-8"):
        with tempfile.TemporaryDirectory() as folder:
            try:
                run(lesson, Path(folder), small=False, models=models)
            finally:
                shutil.copyfile(Path(folder, "lessons", name), NOTEBOOKS / name)


def save(lesson):
    with tempfile.TemporaryDirectory() as folder:
        notebook, solved = run(lesson, Path(folder), small=False)
        assert folder not in json.dumps(notebook), "An output holds a path of this machine."
    nbformat.write(notebook, lesson)
    print(
        f"Saved {lesson.name}: {lesson.stat().st_size / 1000:.0f} kB. Its solutions gave:\n{solved}"
    )


if __name__ == "__main__":
    weights = os.environ.get("IPYRLM_MODELS") or str(cache_folder() / "models")
    for name in [name for name in os.environ if name.startswith("IPYRLM_")]:
        del os.environ[name]
    # A copy, because the lessons are installed without the manual.
    shutil.copyfile(RESULT, NOTEBOOKS / "comparison.json")
    for lesson in LESSONS:
        if str(int(lesson.name[:2])) in sys.argv[1:] or not sys.argv[1:]:
            record(lesson, weights)
            save(lesson)

"""A program written against a release keeps working.

Each release has a folder, which is never edited. Its `.ipy` files are a program that uses all that
the release's manual names, and `surface.toml` lists the names, as taken from the release itself.

The program runs on a real kernel. Each part starts in an empty folder, after `start.ipy`. A line
that begins with `# %%` starts a cell, and three more kinds of comment speak to the test:

    #> TEXT    the cell shows this text
    #! TEXT    the cell fails, with this text in its error
    #< TEXT    the user types this at the cell's next prompt
"""

import ast
import inspect
import json
import re
import tomllib
from pathlib import Path

import pytest

import driving
from loopback import Loopback, Send

RELEASE = Path(__file__).with_name("v0.1.0")
SURFACE = tomllib.loads((RELEASE / "surface.toml").read_text("utf-8"))
START = RELEASE / "start.ipy"
PARTS = sorted(set(RELEASE.glob("*.ipy")) - {START})
PAGES = {"/status": Send(body="<h1>Status</h1><p>Down.</p>", headers={"content-type": "text/html"})}


def obey(call):
    """A model that does as it is told, so that the program holds both sides of a conversation.

    An agent writes the cells that follow `>>> ` in its question, and then the last one again. A
    plain call replies with what follows `Say: `. The other replies depend on ipyrlm's own prompts.
    """
    if call.messages[0][0] == "system" and any("Question: " in text for _, text in call.messages):
        asked = max(n for n, (_, text) in enumerate(call.messages) if "Question: " in text)
        question = call.messages[asked][1].rpartition("Question: ")[2]
        if cells := re.findall(r">>> (.*(?:\n\.\.\. .*)*)", question):
            turn = sum(role == "assistant" for role, _ in call.messages[asked:])
            return driving.cell(cells[min(turn, len(cells) - 1)].replace("\n... ", "\n"))
    said = re.search(r"Say: (.*)", call.prompt)
    if not said:
        return "I have no idea."
    if '"verdict"' in call.prompt:
        return json.dumps({"verdict": said[1]})
    if "these labels" in call.prompt:
        return json.dumps({"label": said[1]})
    if said[1] == "an error":
        return Send(status=400)
    if said[1] == "who is calling":
        key = next(
            filter(None, map(call.headers.get, ["authorization", "x-api-key", "api-key"])), ""
        )
        return f"{call.wire} {call.json['model']} {key[-3:]}".strip()
    return said[1]


def cells_of(part):
    """Each cell's title and source."""
    return re.findall(r"^# %% (.*)\n((?:(?!# %% ).*\n)*)", part.read_text("utf-8"), re.MULTILINE)


def marked(mark, source):
    return re.findall(rf"^#{mark} (.*)", source, re.MULTILINE)


def without_comments(source):
    return re.sub(r"^#.*\n", "", source, flags=re.MULTILINE).strip()


def problems_of(driver, source):
    ran = driver.run(without_comments(source), typed=marked("<", source))
    shown = "\n".join([ran.stdout, *ran.bundles("text/plain")])
    errors, error = marked("!", source), f"{ran.reply.get('ename')}: {ran.error}"
    if ran.reply["status"] != "ok" and not errors:
        yield re.sub(r"\x1b\[[\d;]*m", "", "\n".join(ran.reply["traceback"]))
    for text in errors:
        if text not in error:
            yield f"The error lacks {text!r}: {error}"
    for text in marked(">", source):
        if text not in shown:
            yield f"The output lacks {text!r}:\n{shown}"


def run(driver, part):
    """Goes on after a cell fails, so that one run shows all that is broken."""
    problems = [
        f"{part.name}, {title}\n{problem}"
        for title, source in cells_of(part)
        for problem in problems_of(driver, source)
    ]
    if problems:
        pytest.fail("\n\n".join(problems), pytrace=False)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with Loopback(obey, PAGES) as server:
        environment = {
            "IPYRLM_MODEL": driving.MODEL,
            "IPYRLM_BASE_URL": server.url,
            "HF_HUB_OFFLINE": "1",
            "JUPYTER_DATA_DIR": f"{folder}-jupyter",
        }
        with driving.kernel(folder, **environment) as driver:
            yield driver


@pytest.fixture
def driver(shared, tmp_path):
    shared.ok(f"%reset -f\n%rlm reset\n%cd -q {tmp_path}")
    run(shared, START)
    return shared


@pytest.mark.programs
@pytest.mark.parametrize("part", PARTS, ids=lambda part: part.stem)
def test_the_program_runs(driver, part):
    run(driver, part)


def signature(parameters):
    """From text such as `(n=10, *, seed=0)`."""
    return inspect.signature(eval(f"lambda {parameters[1:-1]}: None"))


def breaks(old, new):
    """The ways in which a call that fits the signature `old` may fail with `new`, or differ."""
    positional = [p.name for p in new.parameters.values() if p.kind is p.POSITIONAL_OR_KEYWORD]
    for place, was in enumerate(old.parameters.values()):
        now = new.parameters.get(was.name)
        if now is None or now.kind not in (now.POSITIONAL_OR_KEYWORD, now.KEYWORD_ONLY):
            yield f"`{was.name}` is gone"
        elif was.kind is was.POSITIONAL_OR_KEYWORD and positional[place : place + 1] != [was.name]:
            yield f"`{was.name}` has moved"
        elif was.default is not was.empty and was.default != now.default:
            yield f"`{was.name}` has another default"
    for now in new.parameters.values():
        takes_the_rest = now.kind in (now.VAR_POSITIONAL, now.VAR_KEYWORD)
        if now.name not in old.parameters and now.default is now.empty and not takes_the_rest:
            yield f"`{now.name}` is new, and has no default"


# The model runs this, because the functions that act exist only in its cells.
READ_SIGNATURES = """%%rlm --approve auto --allow edit,shell,web,mcp
>>> import inspect
... command, found = shell("true"), {{}}
... for name in {names}:
...     parameters = inspect.signature(eval(name)).parameters.values()
...     found[name] = str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))
>>> FINAL("Read.")
"""


def test_every_call_of_the_release_still_fits(driver, tmp_path):
    driver.ok("repo = rlm_open('shop', kind='repo'); view = repo.read('auth.py')")
    driver.ok("table = rlm_open(view.frame())")
    (tmp_path / "ipyrlm.toml").write_text("mcp_servers.unused.command = 'true'")
    driver.ok("%rlm trust", typed=["y"])
    ran = driver.ok(READ_SIGNATURES.format(names=list(SURFACE["calls"])))
    found = driver.value("found")
    assert found.keys() == SURFACE["calls"].keys(), ran.steps[0]
    assert not [
        f"{name}{old} is now {name}{found[name]}: {how}"
        for name, old in SURFACE["calls"].items()
        for how in breaks(signature(old), signature(found[name]))
    ]


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("(a, b=1, *, c=2)", []),
        ("(a=0, b=1, c=2, d=3, **more)", []),
        ("(a, b=1)", ["`c` is gone"]),
        ("(a, /, b=1, *, c=2)", ["`a` is gone", "`b` has moved"]),
        ("(a, d=0, b=1, *, c=2)", ["`b` has moved"]),
        ("(a, *, b=1, c=2)", ["`b` has moved"]),
        ("(a, b, *, c=3)", ["`b` has another default", "`c` has another default"]),
        ("(a, b=1, *, c=2, d)", ["`d` is new, and has no default"]),
    ],
)
def test_which_changes_of_a_signature_break_a_call(new, expected):
    assert list(breaks(signature("(a, b=1, *, c=2)"), signature(new))) == expected


def program():
    return [without_comments(source) for part in (START, *PARTS) for _, source in cells_of(part)]


def python_nodes():
    """Those of the user's cells, and of the model's."""
    for source in program():
        if source.startswith("%%rlm"):
            source = "\n".join(re.findall(r"^(?:>>>|\.\.\.) (.*)", source, re.MULTILINE))
        yield from ast.walk(ast.parse(re.sub(r"^%.*", "", source, flags=re.MULTILINE)))


def test_the_program_passes_every_argument_of_every_call():
    """A method is listed under the variable that the program calls it on, as in `log.grep`."""
    signatures = {name: signature(text) for name, text in SURFACE["calls"].items()}
    unused = {(name, p) for name, each in signatures.items() for p in ("()", *each.parameters)}
    for call in python_nodes():
        if isinstance(call, ast.Call) and (name := ast.unparse(call.func)) in signatures:
            keywords = {word.arg: word.value for word in call.keywords}
            passed = signatures[name].bind(*call.args, **keywords).arguments
            unused -= {(name, p) for p in ("()", *passed)}
    assert not unused


def test_the_program_reads_every_attribute():
    read = {ast.unparse(n) for n in python_nodes() if isinstance(n, ast.Attribute | ast.Name)}
    assert not set(SURFACE["attributes"]) - read


@pytest.mark.parametrize("kind", SURFACE["words"])
def test_the_program_uses_every_word(kind):
    """An entry such as `ipyrlm ask --json` is used if one line has all of its words."""
    text = "\n".join(program()).replace("\\\n", " ")
    lines = [set(re.findall(r"[%\w.-]+", line)) for line in text.splitlines()]
    entries = SURFACE["words"][kind]
    assert not [entry for entry in entries if not any(set(entry.split()) <= line for line in lines)]

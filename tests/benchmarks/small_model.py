"""Score the embedded model: PYTHONPATH=tests python tests/benchmarks/small_model.py QUESTIONS

QUESTIONS is a file of JSON lines with `corpus` (or `log`), `question` and `answer`, such as those
in `questions/`. A corpus is a generated one, or lies beside that file or in IPYRLM_LOGHUB.

An answer's text must be under 600 characters. A string is right if the text has it as a whole word,
in any case. A number is right if one of the text's first four is within `tolerance` of it. A null
`answer` asks for an admitted miss. That rule is lenient, so the answers whose string is only in a
line that they quote are counted apart too.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from questions.corpora import write_corpora

from driving import kernel
from ipyrlm.models.local.weights import models_folder


class Outcome(NamedTuple):
    right: bool
    complete: bool
    cited: bool
    answerable: bool
    only_quoted: bool
    seconds: float


def is_right(answer, item):
    expected, text = item["answer"], re.sub(r"(?<=\d),(?=\d{3})", "", answer["text"])
    if expected is None:
        return answer["status"] != "complete"
    if answer["value"] is None or len(text) >= 600:
        return False
    if isinstance(expected, str):
        return bool(re.search(rf"(?i)(?<!\w){re.escape(expected)}(?!\w)", text))
    numbers = re.findall(r"-?\d+(?:\.\d+)?", text)[:4]
    return any(abs(float(number) - expected) <= item.get("tolerance", 0) for number in numbers)


def is_only_quoted(answer, item):
    expected = item["answer"]
    is_a_name = isinstance(expected, str) and item.get("kind") != "explain"
    return is_a_name and expected.lower() not in re.sub("“.*?”", "", answer["text"]).lower()


@contextmanager
def through_the_command(folder, environment):
    def ask(path, question):
        command = [sys.executable, "-m", "ipyrlm", "ask", "--json", question, str(path)]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
        if not done.stdout:
            sys.exit(done.stderr)
        return json.loads(done.stdout), re.findall(r"The model's plan: (.*)", done.stderr)

    yield ask


@contextmanager
def through_one_kernel(folder, environment):
    with kernel(folder, **environment) as driver:

        def ask(path, question):
            kind = "table" if path.suffix == ".csv" else "log"
            driver.ok(f"{kind} = rlm_open({str(path)!r}, kind={kind!r})\n%rlm reset")
            ran = driver.finish(driver.start(f"%%rlm @{kind}\n{question}"), seconds=900)
            return ran.answer, [step["reason"].partition(": ")[2] for step in ran.steps]

        yield ask


def score(ask, items, folders):
    outcomes = []
    for item in items:
        name, start = item.get("corpus") or item["log"], time.perf_counter()
        path = next((folder / name for folder in folders if (folder / name).exists()), None)
        if path is None:
            sys.exit(f"{name} was not found. Does IPYRLM_LOGHUB name the Loghub samples?")
        answer, plans = ask(path.absolute(), item["question"])
        cited = any(e["reference_ok"] for claim in answer["claims"] for e in claim["evidence"])
        right, seconds = is_right(answer, item), time.perf_counter() - start
        complete, answerable = answer["status"] == "complete", item["answer"] is not None
        quoted = right and is_only_quoted(answer, item)
        outcomes.append(Outcome(right, complete, cited, answerable, quoted, seconds))
        verdict = "QUOTED" if quoted else "right" if right else f"WRONG (not {item['answer']})"
        print(f"{verdict} {answer['status']} {seconds:.0f} s: {item['question']}")
        for detail in (*plans, answer["text"], *answer["unresolved"]):
            print(f"        {detail}", flush=True)
    right = [outcome for outcome in outcomes if outcome.right and outcome.answerable]
    print(
        f"{len(right)} of {sum(outcome.answerable for outcome in outcomes)} right, of which "
        f"{sum(not outcome.complete for outcome in right)} marked partial, "
        f"{sum(outcome.only_quoted for outcome in right)} right only in a quotation and "
        f"{sum(outcome.cited for outcome in right)} with lines cited; "
        f"{sum(outcome.complete and not outcome.right for outcome in outcomes)} wrong and marked "
        f"complete; median {statistics.median(outcome.seconds for outcome in outcomes):.1f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--warm", action="store_true", help="use one kernel, not `ipyrlm ask`")
    parser.add_argument("--replay", metavar="HOME", help="reuse the replies recorded in HOME")
    parser.add_argument("--only", default="", metavar="PATTERN", help="just these questions")
    parser.add_argument("--off", default="", metavar="PIECES", help="the `off` setting")
    parser.add_argument("--model", help="another model than the default")
    options = parser.parse_args()
    items = list(map(json.loads, options.questions.read_text().splitlines()))
    items = [item for item in items if re.search(options.only, item["question"])]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "work")
        folder.mkdir()
        write_corpora(folder)
        environment = {
            "IPYRLM_MODELS": str(models_folder()),
            "IPYRLM_HOME": options.replay or str(Path(temporary, "home")),
            "IPYRLM_FRESH": "false" if options.replay else "true",
        }
        chosen = {"IPYRLM_OFF": options.off, "IPYRLM_MODEL": options.model}
        environment |= {name: value for name, value in chosen.items() if value}
        route = through_one_kernel if options.warm else through_the_command
        folders = folder, options.questions.parent, Path(os.environ.get("IPYRLM_LOGHUB", "."))
        with route(folder, environment) as ask:
            score(ask, items, folders)


if __name__ == "__main__":
    main()

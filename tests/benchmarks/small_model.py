"""Score the embedded model: PYTHONPATH=tests python tests/benchmarks/small_model.py QUESTIONS

QUESTIONS is `loghub` (found through IPYRLM_LOGHUB), `generated`, or a file of JSON lines with
`log`, `question` and `answer`. An answer is right if its text, less thousands separators, is under
600 characters and holds `answer` as a whole word. A null `answer` asks for an admitted miss.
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

import small_model_data

from driving import kernel
from ipyrlm.models.local.weights import models_folder


def is_right(answer, expected):
    if expected is None:
        return answer["status"] != "complete"
    text = re.sub(r"(?<=\d),(?=\d{3})", "", answer["text"])
    return len(text) < 600 and bool(re.search(rf"(?<!\w){re.escape(expected)}(?!\w)", text))


@contextmanager
def through_the_command(folder, environment):
    def ask(path, question):
        command = [sys.executable, "-m", "ipyrlm", "ask", "--json", question, str(path)]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
        if not done.stdout:
            sys.exit(done.stderr)
        return json.loads(done.stdout), re.findall(r"The model wrote: (.*)", done.stderr)

    yield ask


@contextmanager
def through_one_kernel(folder, environment):
    with kernel(folder, **environment) as driver:

        def ask(path, question):
            opener = "pl.read_parquet" if path.suffix == ".parquet" else "rlm_open"
            name = "table" if path.suffix == ".parquet" else "repo" if path.is_dir() else "log"
            driver.ok(f"import polars as pl\n{name} = {opener}({str(path)!r})\n%rlm reset")
            ran = driver.finish(driver.start(f"%%rlm @{name}\n{question}"), seconds=900)
            return ran.answer, [step["reason"].partition(": ")[2] for step in ran.steps]

        yield ask


def question_file(name, folder, seed):
    if name == "generated":
        return small_model_data.write(folder, seed)
    if name != "loghub":
        return Path(name).absolute()
    if not os.environ.get("IPYRLM_LOGHUB"):
        sys.exit("IPYRLM_LOGHUB does not name a folder of Loghub samples.")
    return Path(os.environ["IPYRLM_LOGHUB"], "questions.jsonl").absolute()


def score(ask, file, part):
    outcomes = []
    for line in file.read_text().splitlines()[part]:
        item, start = json.loads(line), time.perf_counter()
        answer, queries = ask(file.parent / item["log"], item["question"])
        seconds, right = time.perf_counter() - start, is_right(answer, item["answer"])
        outcomes.append((right, answer["status"] == "complete", seconds, item["answer"]))
        verdict = "right" if right else "WRONG"
        print(f"{verdict} {answer['status']:8} {seconds:5.1f} s  {item['question']}", flush=True)
        if not right or answer["status"] != "complete" or len(queries) > 1:
            for detail in (*queries, answer["text"][:200], *answer["unresolved"]):
                print(f"        {detail}")
    answerable = [outcome for outcome in outcomes if outcome[3] is not None]
    print(
        f"{sum(right for right, *_ in answerable)} of {len(answerable)} right, of which "
        f"{sum(right and not complete for right, complete, *_ in answerable)} marked partial; "
        f"{sum(complete and not right for right, complete, *_ in outcomes)} wrong and marked "
        f"complete; median {statistics.median(outcome[2] for outcome in outcomes):.1f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions")
    parser.add_argument("--warm", action="store_true", help="use one kernel, not `ipyrlm ask`")
    parser.add_argument("--replay", metavar="HOME", help="reuse the replies recorded in HOME")
    parser.add_argument("--only", default=":", metavar="FROM:TO", help="a slice of the questions")
    parser.add_argument("--seed", type=int, default=2, help="for the generated logs")
    parser.add_argument("--off", default="", metavar="PIECES", help="the `off` setting")
    parser.add_argument("--model", help="another model than the default")
    options = parser.parse_args()
    part = slice(*(int(end) if end else None for end in options.only.split(":")))
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "work")
        folder.mkdir()
        environment = {
            "IPYRLM_MODELS": str(models_folder()),
            "IPYRLM_HOME": options.replay or str(Path(temporary, "home")),
            "IPYRLM_FRESH": "false" if options.replay else "true",
        }
        chosen = {"IPYRLM_OFF": options.off, "IPYRLM_MODEL": options.model}
        environment |= {name: value for name, value in chosen.items() if value}
        file = question_file(options.questions, folder, options.seed)
        route = through_one_kernel if options.warm else through_the_command
        with route(folder, environment) as ask:
            score(ask, file, part)


if __name__ == "__main__":
    main()

"""`ipyrlm ask`: one question through a real kernel. Steps go to stderr, the answer to stdout."""

import json
from argparse import Namespace

import msgspec

from ipyrlm.cli.piped_input import piped_input
from ipyrlm.cli.terminal import EXIT_INCOMPLETE, EXIT_INTERRUPTED, exit_cleanly_when_killed
from ipyrlm.core.answer import Answer
from ipyrlm.core.text import printable
from ipyrlm.headless.data import Data
from ipyrlm.headless.one_question import OneQuestion


def ask(options: Namespace) -> int:
    files = {name: getattr(options, name) for name in ("out", "notebook", "report")}
    question = OneQuestion(options.question, options.settings, **files)

    def print_answer(answer: Answer) -> None:
        if options.json:
            print(json.dumps(msgspec.to_builtins(answer), indent=2), flush=True)
        else:
            print(printable(str(answer)), flush=True)

    exit_cleanly_when_killed()
    with piped_input(question.notebook, question.out) as piped:
        data = Data.at(piped.files_for(options.paths), options.rev, options.kind)
        try:
            answer = question.answer(data, verbose=True, on_answer=print_answer)
        finally:
            if question.has_saved_a_notebook:
                piped.keep()
    if answer.stop_reason == "interrupted":
        return EXIT_INTERRUPTED
    return 0 if answer.status == "complete" else EXIT_INCOMPLETE

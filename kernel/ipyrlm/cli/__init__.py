"""The `ipyrlm` command. Each subcommand imports what it needs, so that `--help` is quick."""

import argparse
import io
import sys
from collections.abc import Iterable, Sequence
from importlib import import_module

from ipyrlm import __version__
from ipyrlm.cli.terminal import EXIT_ERROR, EXIT_INTERRUPTED, EXIT_USAGE
from ipyrlm.core.commands import COMMANDS
from ipyrlm.core.errors import RlmError, UsageError
from ipyrlm.core.settings import OPTIONS, flag

_KINDS = ("log", "table")
_KIND = "read the files as this kind of source, instead of guessing"
_SERVER_SETTINGS = ("model", "profile", "depth", "token_budget", "max_cost", "max_calls", "timeout")
_REV = "read repositories at this commit, branch or tag; give OLD..NEW to compare two"


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack the data's characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = _parser()
    options, extra = parser.parse_known_args(arguments)
    if options.command == "lab":
        options.arguments = extra
    elif options.command in ("ask", "mcp") and not any(w.startswith("-") and w[1:] for w in extra):
        options.paths = [*options.paths, *extra]  # argparse stops at the first option.
    elif extra:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    options.settings = {n: v for n in OPTIONS if (v := getattr(options, n, None)) is not None}
    try:
        module = import_module(f"ipyrlm.cli.{options.module}")
        return int(getattr(module, options.command)(options) or 0)
    except (RlmError, OSError) as error:
        print(f"ipyrlm: {error}", file=sys.stderr)
        return EXIT_USAGE if isinstance(error, UsageError) else EXIT_ERROR
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED


def _add_settings(parser: argparse.ArgumentParser, names: Iterable[str]) -> None:
    for name in names:
        value, text = OPTIONS[name]
        if value is None:
            parser.add_argument(flag(name), action="store_const", const="true", help=text)
        else:
            parser.add_argument(flag(name), metavar=value, help=text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ipyrlm", description="A notebook as the REPL of a Recursive Language Model."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, module: str, text: str) -> argparse.ArgumentParser:
        """The function `name` in `ipyrlm.cli.<module>` runs it."""
        added = commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        added.set_defaults(module=module)
        return added

    ask = command("ask", "ask", "answer a question about files")
    ask.epilog = (
        "Exits 0 if the answer is complete, 3 if it is partial or blocked, 2 for wrong usage, "
        "1 for an error, and 130 after Ctrl-C."
    )
    ask.add_argument("question", metavar="QUESTION", help="what to ask, in quotation marks")
    ask.add_argument(
        "paths",
        metavar="PATH",
        nargs="*",
        default=[],
        help="a file, folder, glob or URL; give - or no path to read standard input",
    )
    ask.add_argument("--json", action="store_true", help="print the whole Answer as JSON")
    ask.add_argument("--notebook", metavar="OUT.ipynb", help="save the run as a notebook")
    ask.add_argument("--report", metavar="OUT.html", help="save the answer as one web page")
    ask.add_argument("--out", metavar="FOLDER", help="let the run write files in this folder")
    ask.add_argument("--rev", action="append", default=[], help=_REV)
    ask.add_argument("--kind", choices=_KINDS, help=_KIND)
    _add_settings(ask, OPTIONS)

    serve = command("mcp", "mcp_server", "let another agent work on these files, as an MCP server")
    serve.add_argument(
        "paths", metavar="PATH", nargs="+", help="the only data that the agent may read"
    )
    serve.add_argument("--rev", action="append", default=[], help=_REV)
    serve.add_argument("--kind", choices=_KINDS, help=_KIND)
    serve.add_argument(
        "--allow-unconfined",
        action="store_true",
        help="start even where cells cannot be confined, and so can do whatever you can",
    )
    _add_settings(serve, _SERVER_SETTINGS)

    verify = command("verify", "verify", "check a saved answer's references against the files")
    verify.epilog = "Exits 0 if every reference is valid, and 3 if one is not or there are none."
    verify.add_argument("answer", metavar="ANSWER.json", help="the output of `ask --json`")
    verify.add_argument("paths", metavar="PATH", nargs="+", help="the files that were asked about")
    verify.add_argument("--rev", action="append", default=[], help=_REV)
    verify.add_argument("--kind", choices=_KINDS, help="the same `--kind` that `ask` was given")

    compare = command("eval", "eval", "find out whether recursion earns its cost on your data")
    compare.epilog = "Exits 0 whatever the verdict. Run it again to resume after an interruption."
    compare.add_argument(
        "tasks", metavar="TASKS.jsonl", help="a file with the plan, then the tasks"
    )
    compare.add_argument("--model", metavar=OPTIONS["model"][0], help=OPTIONS["model"][1])
    compare.add_argument("--out", metavar="FOLDER", help="where to keep the result and the plot")
    compare.add_argument(
        "--yes", action="store_true", help="accept the largest possible cost without being asked"
    )

    undo = command(
        "undo",
        "small_commands",
        "put back the files that were changed by a question in this folder",
    )
    undo.add_argument(
        "step",
        metavar="STEP|all",
        nargs="?",
        help="go back to before this step, or before the question; by default, the last step",
    )
    undo.add_argument(
        "--skip-changed", action="store_true", help="leave alone any file that has changed since"
    )
    undo.add_argument("--dry-run", action="store_true", help="only show what it would do")

    lab = command("lab", "small_commands", "start JupyterLab, passing on any other arguments")
    lab.add_argument(
        "--lessons", action="store_true", help="copy the lessons here, and open the first"
    )
    install = command(
        "install", "small_commands", "register the kernels with a Jupyter in another environment"
    )
    install.add_argument(
        "--prefix", help="register them in this environment, instead of for your user"
    )
    doctor = command(
        "doctor", "doctor", "show each setting and where it came from, and check the set-up"
    )
    doctor.epilog = "Exits 0 if nothing is wrong, 2 for a wrong setting, 1 for another problem."
    doctor.add_argument("--model", metavar=OPTIONS["model"][0], help="check this model instead")
    doctor.add_argument(
        "--call",
        action="store_true",
        help="make one tiny call to the model, and report how it went",
    )
    command(
        "trust", "small_commands", "let all of this project's ipyrlm.toml apply, until it changes"
    )
    command("clear", "small_commands", COMMANDS["clear"].help)
    return parser

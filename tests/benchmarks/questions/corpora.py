"""Write the corpora: PYTHONPATH=tests/benchmarks python -m questions.corpora FOLDER

The command also computes development.jsonl afresh, into FOLDER.
"""

import json
import sys
from pathlib import Path

from . import development
from .tools import save


def write_corpora(folder):
    """Write every generated corpus into `folder`. Any other corpus is a Loghub sample."""
    development.write(Path(folder))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    write_corpora(folder)
    save(folder / "development.jsonl", map(json.dumps, development.questions(folder)))

"""Compute a set afresh: PYTHONPATH=tests/benchmarks python -m questions.corpora FOLDER [SET]

The command writes the set's corpora and SET.jsonl into FOLDER. SET is a key of `SETS`. All but
`development`, the default, need the Loghub samples, found through IPYRLM_LOGHUB.
"""

import json
import os
import sys
from pathlib import Path

from . import development, held_out, practice, reserve, spare, unseen
from .tools import save

SETS = {
    "development": development,
    "held_out": held_out,
    "reserve": reserve,
    "practice": practice,
    "unseen": unseen,
    "spare": spare,
}


def write_corpora(folder):
    """Write every generated corpus into `folder`. Any other corpus is a Loghub sample."""
    for module in SETS.values():
        module.write(Path(folder))


def main(folder, name="development"):
    folder, module = Path(folder), SETS[name]
    module.write(folder)
    records = list(module.questions(folder))
    if module is not development:
        records += module.samples(Path(os.environ["IPYRLM_LOGHUB"]))
    save(folder / f"{name}.jsonl", map(json.dumps, records))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""One question through the command, with nothing configured, to the real embedded model."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import platformdirs
import pytest

SAMPLE_LOG = Path(__file__).parents[1] / "notebooks" / "sample_log.py"


@pytest.mark.real_model
@pytest.mark.timeout(1200)
def test_the_embedded_model_answers_a_question_about_the_sample_log(tmp_path):
    log = tmp_path / "sample.log"
    subprocess.run([sys.executable, SAMPLE_LOG, log], check=True)
    lines = map(str.split, log.read_text().splitlines())
    errors = Counter(words[3].rstrip(":") for words in lines if words[2] == "ERROR")
    ((component, count),) = errors.most_common(1)

    # Settings and recorded replies stay in this test's own home; the weights are the user's.
    models = platformdirs.user_cache_path("ipyrlm") / "models"
    question = "Which component produced the most errors?"
    done = subprocess.run(
        [sys.executable, "-m", "ipyrlm", "ask", "--json", question, log],
        env=os.environ | {"IPYRLM_MODELS": str(models)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr
    answer = json.loads(done.stdout)
    assert answer["text"] == f"{component} ({count} lines)"
    assert answer["usage"]["output_tokens"] > 0
    assert done.stderr.count("is a small model") == 1

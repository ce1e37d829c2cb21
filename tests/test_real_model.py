"""A few questions through the command, with nothing configured, to the real embedded model."""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import platformdirs
import pytest

from checkouts import MAILER_LOG, write_mailer

ROOT = Path(__file__).parents[1]
DEMO = re.search(r'ipyrlm ask "(.*)"', (ROOT / "Makefile").read_text())[1]

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(1200)]


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "sample.log"
    subprocess.run([sys.executable, ROOT / "notebooks" / "sample_log.py", path], check=True)
    return path


def command(question, log, *more, status=0, **environment):
    # Settings and recorded replies stay in this test's own home; the weights are the user's.
    models = platformdirs.user_cache_path("ipyrlm") / "models"
    done = subprocess.run(
        [sys.executable, "-m", "ipyrlm", "ask", "--json", question, log, *more],
        env=os.environ | {"IPYRLM_MODELS": str(models)} | environment,
        cwd=log.parent,
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stderr + done.stdout
    assert done.stderr.count("is a small model") == 1
    return done


def ask(*arguments, **options):
    return json.loads(command(*arguments, **options).stdout)


def cited(answer):
    evidence = answer["claims"][0]["evidence"]
    assert evidence and all(each["reference_ok"] for each in evidence)
    return [each["excerpt"] for each in evidence]


def test_the_demo_starts_from_an_empty_models_folder_and_says_what_it_fetches(log, tmp_path):
    models = tmp_path / "models"
    new_machine = {"IPYRLM_MODELS": str(models), "HF_HUB_CACHE": str(tmp_path / "hub")}
    try:
        first = command(DEMO, log, **new_machine)
        kept = sorted(path.name for path in (models / "v1").iterdir() if path.suffix != ".lock")
        second = command(DEMO, log, "--fresh", HF_HUB_OFFLINE="1", **new_machine)
    finally:
        shutil.rmtree(models, ignore_errors=True)  # pytest would keep these gigabytes.
    in_order = [
        r"Downloading SmolLM3-3B \(6\.2 GB\) from Hugging Face, once.* To use another model",
        r"Downloading model-00002-of-00002\.safetensors: ([\d,]+) of \1 MB",
        f"Converting SmolLM3-3B to Q4_0, once, in {re.escape(str(models))}",
        r"Converting SmolLM3-3B: ([\d,]+) of \2 MB",
        r"Downloading the embedding model all-MiniLM-L6-v2 \(91 MB\)",
        r"Downloading onnx/model\.onnx: ([\d,]+) of \3 MB",
    ]
    assert re.search("(?s:.*)".join(in_order), first.stderr), first.stderr
    assert kept == ["SmolLM3-3B-Q4_0.gguf", "all-MiniLM-L6-v2"]
    assert not re.search("Downloading|Converting", second.stderr)
    for answer in (json.loads(first.stdout), json.loads(second.stdout)):
        assert answer["value"] == log.read_text().count("Could not deliver the receipt")
        assert answer["usage"]["model_calls"] > 1
        assert all("receipt" in line for line in cited(answer))


def test_a_statistic_of_a_value_in_the_messages(log):
    answer = ask("What is the median time of the slow responses?", log)
    times = map(int, re.findall(r"Slow response from \S+ (\d+) ms", log.read_text()))
    assert answer["value"] == statistics.median(times)
    assert " ms is the median" in answer["text"]
    assert all("Slow response" in line for line in cited(answer))


def test_a_share(log):
    answer = ask("What percentage of the errors come from payments?", log)
    text = log.read_text()
    share = 100 * text.count("ERROR payments") / text.count(" ERROR ")
    assert answer["value"] == pytest.approx(share)
    assert all("ERROR payments" in line for line in cited(answer))


def test_who_when_and_where_in_a_repository(tmp_path):
    repo = write_mailer(tmp_path / "mailer").path
    for question, value, line in [
        ("Who last changed the send function?", "Second Author", "Try only once"),
        ("When was sending.py first added?", "2026-03-01", "Send mail"),
        ("Where is 'Starting with 5 queues' logged?", "mail/cli.py", "log.info"),
    ]:
        answer = ask(question, repo)
        assert answer["value"] == value
        assert line in cited(answer)[0]


def test_a_failure_is_traced_from_the_log_to_the_code_and_the_commit(tmp_path):
    mailer = write_mailer(tmp_path / "mailer")
    (log := tmp_path / "mailer.log").write_text(MAILER_LOG)
    answer = ask("Why did this fail?", log, mailer.path, "--rev", "v3", status=3)  # A guess.
    references = [each for claim in answer["claims"] for each in claim["evidence"]]
    assert {each["document_id"] for each in references if each["reference_ok"]} == {
        "mailer.log",
        "mail/sending.py",
        f"commit {mailer.git('rev-parse', 'v3')[:12]}",
    }

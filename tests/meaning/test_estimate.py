from random import Random

import numpy as np
import pytest

from in_process import Harness
from ipyrlm.agent.meaning.classifier import Classifier
from ipyrlm.agent.meaning.estimating import _intervals
from ipyrlm.agent.meaning.labelling import Labels
from ipyrlm.core.errors import ModelError, SourceError
from ipyrlm.core.meaning import Stratum
from labelling_model import LABELS, QUESTION, distinct, items_in, knowing, truth


def test_counts_come_from_a_sample_and_say_so(server, log_of, capsys):
    harness = Harness(server)
    log = log_of(distinct(800), harness)
    counts = log.estimate(QUESTION, [*LABELS, "odd"], sample=100)
    assert counts.select("label", "count").rows() == [("fine", 600), ("bad", 200), ("odd", 0)]
    assert all(count < high < count + 30 for _, count, _, high in counts.rows())
    assert [len(items_in(call)) for call in server.calls] == [100]
    assert "do not cover the model's own mistakes" in capsys.readouterr().out
    assert "800 records come from a sample of 100" in harness.root.sub_calls.estimates[0]
    for seed in (0, 1):
        log.estimate(QUESTION, [*LABELS, "odd"], sample=100, seed=seed)
    first, same, other = (call.prompt for call in server.calls)
    assert first == same != other


def test_the_records_that_the_model_read_can_be_opened_by_label(server, log_of):
    counts = log_of(distinct(800), Harness(server)).estimate(QUESTION, [*LABELS, "odd"], sample=100)
    read = {label: list(counts.labelled_as(label)) for label in counts["label"]}
    assert sum(map(len, read.values())) == 100
    assert {label: set(map(truth, lines)) for label, lines in read.items()} == {
        "fine": {"fine"},
        "bad": {"bad"},
        "odd": set(),
    }
    with pytest.raises(SourceError, match="not among the labels"):
        counts.labelled_as("good")


def test_each_group_is_counted_apart_and_a_tiny_one_exactly(server, log_of):
    log = log_of([*distinct(400), "x\n2026-03-01 10:00:00,000 INFO till: failed"], Harness(server))
    counts = log.estimate(QUESTION, LABELS, sample=60, by="component")
    assert counts.columns == ["component", "label", "count", "low", "high"]
    assert counts.filter(component="shop")["count"].sum() == 401
    assert counts.filter(component="till").rows() == [
        ("till", "bad", 1, 1, 1),
        ("till", "fine", 0, 0, 0),
    ]
    with pytest.raises(SourceError, match="over 6 values"):
        log.estimate(QUESTION, LABELS, sample=60, by="line")


def test_few_kinds_are_counted_exactly_and_a_failure_widens_the_interval(server, log_of):
    harness = Harness(server)
    log = log_of([f"job {'failed' if n < 3 else 'done'}" for n in range(999)] + ["?"], harness)
    server.respond = knowing(lambda text: None if "?" in text else truth(text))
    assert log.estimate(QUESTION, LABELS).rows() == [("fine", 996, 996, 997), ("bad", 3, 3, 4)]
    assert not harness.root.sub_calls.estimates
    assert log.where("false").estimate(QUESTION, LABELS).is_empty()


def test_with_no_labels_there_is_no_estimate(server, log_of):
    server.respond = lambda call: "No."
    with pytest.raises(ModelError, match="Nothing was estimated"):
        log_of(distinct(99), Harness(server)).estimate(QUESTION, LABELS, sample=40)


@pytest.mark.parametrize("missed", [0.02, 0.5, 1])
def test_a_biased_classifier_is_corrected_and_the_intervals_hold(missed):
    """The classifier calls this share of the bad records fine."""
    given = {str(n): "bad" if n < 1_000 else "fine" for n in range(5_000)}
    guessed = {text: "fine" if int(text) < missed * 1_000 else given[text] for text in given}
    found = []
    for seed in range(100):
        texts = Random(seed).sample(list(given), 600)
        labels = Labels({text: given[text] for text in texts[:150]}, guessed)
        held_out = {text: guessed[text] for text in labels.given}
        found.append(_intervals(Stratum(5_000, texts, 150), LABELS, labels, held_out)[0])
    assert np.mean([interval.count for interval in found]) == pytest.approx(1_000, abs=40)
    assert sum(interval.low <= 1_000 <= interval.high for interval in found) >= 90
    assert max(interval.high - interval.low for interval in found) < 800


def test_a_held_out_guess_is_that_of_a_classifier_that_never_saw_the_text():
    random = np.random.default_rng(0)
    vectors, classes = random.normal(size=(30, 4)), random.integers(3, size=30)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    refitted = [
        Classifier(np.delete(vectors, n, 0), np.delete(classes, n), 3).predict(vectors[[n]])[0]
        for n in range(30)
    ]
    assert Classifier(vectors, classes, 3).held_out.tolist() == refitted != classes.tolist()


def test_messages_that_differ_in_a_quantity_are_sampled(server, log_of):
    server.respond = knowing(lambda text: "bad" if int(text.split()[-1]) >= 750 else "fine")
    log = log_of([f"took {n}" for n in range(1_000)], Harness(server))
    [(_, _, low, high)] = log.estimate("Is it slow?", LABELS).filter(label="bad").rows()
    assert 100 < low < 250 < high < 400

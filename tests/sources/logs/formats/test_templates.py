import random
import string

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipyrlm.sources.logs.formats import templates
from sources.logs.formats import scoring


def found(messages):
    return scoring.templates_of(pl.Series(messages)).to_list()


@pytest.mark.parametrize(
    ("message", "key"),
    [
        ("took 12.5ms, code=-7", "took <*>, code=<*>"),
        ("from 10.0.0.1:8080 over ssh2", "from <*> over ssh2"),
        ("id 123e4567-e89b-12d3-a456-426614174000 at 0x7f", "id <*> at <*>"),
        ("wrote dump.41 for job_7_0", "wrote dump.<*> for <*>"),
        ("failed 3 times\n  at somewhere", "failed <*> times"),
        ("é 1", "é <*>"),
        ("", ""),
        (None, None),
    ],
)
def test_mask(message, key):
    assert templates.mask(pl.Series([message], dtype=pl.String)).to_list() == [key]


@pytest.mark.parametrize(
    ("messages", "template"),
    [
        ([f"Login for {name} refused" for name in ("kim", "lee", "ada")], "Login for <*> refused"),
        (["mode=fast on eth0", "mode=slow on eth0"], "mode=<*> on eth0"),
        (["open /etc/a failed", "open /var/b/c failed"], "open <*> failed"),
        (["sent 5 bytes", "sent 2048 bytes (2 KB)"], "sent <*>"),
    ],
)
def test_one_statement_is_one_template(messages, template):
    assert set(found(messages)) == {template}


def test_different_statements_stay_apart():
    messages = [f"The job has {verb} now" for verb in ("started", "stopped", "failed")]
    assert found(messages) == messages


def test_random_words_do_not_multiply_templates():
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=9)) for _ in range(600)]
    messages = [
        f"moved {a} into queue {b} today" for a, b in zip(words[::2], words[1::2], strict=True)
    ]
    assert set(found(messages)) == {"moved <*> into queue <*> today"}


WORDS = st.sampled_from(["for", "a", "b", "c", "d", "x=1", "7", "(", "é", "<*>", "a2", "\n", ""])
MESSAGES = st.lists(st.lists(WORDS, max_size=4).map(" ".join), max_size=30)


@given(MESSAGES, st.randoms())
def test_order_and_blocks_make_no_difference(messages, chance):
    keys = templates.mask(pl.Series(messages, dtype=pl.String))
    assert keys.to_list() == [templates.mask(pl.Series([message]))[0] for message in messages]

    def clustered(order):
        series = pl.Series(order, dtype=pl.String)
        return dict(zip(order, templates.cluster(series, pl.Series([1] * len(order))), strict=True))

    distinct = sorted(set(keys))
    assert clustered(distinct) == clustered(chance.sample(distinct, len(distinct)))


def test_accuracy_on_loghub(loghub):
    scores = [scoring.scores(loghub, name) for name in scoring.TIMES]
    assert sum(score["grouping"] for score in scores) / len(scores) >= 0.9
    assert min(score[name] for score in scores for name in ("time", "level", "component")) >= 0.99


def test_ids_are_masked_and_words_of_the_same_letters_are_not():
    messages = ["job faae9cd3-44de-face-7d45-b4f778988fcc done", "read-deadline faded on ec2"]
    assert templates.mask(pl.Series(messages)).to_list() == ["job <*> done", messages[1]]

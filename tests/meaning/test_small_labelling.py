import re

import pytest

from in_process import Harness
from ipyrlm.agent.replays import Replays
from ipyrlm.core.errors import ModelError, UsageError
from ipyrlm.store.reply_cache import ReplyCache
from loopback import Loopback

QUESTION, LABELS = "What is it about?", ["card", "loan", "cash"]
TEXTS = ["card lost", "card or loan", "loan due", "new card please", "rain", "loan refused today"]


def first_label(call):
    return next((label for label in LABELS if label in call.prompt), "cash")


@pytest.fixture
def server():
    with Loopback(first_label) as server:
        yield server


def examples_in(server):
    """The examples, which every call must share if they are to be read only once."""
    (shared,) = {tuple(text for _, text in call.messages[1:-1]) for call in server.calls}
    return [
        (text.removeprefix("INFO "), label)
        for text, label in zip(shared[::2], shared[1::2], strict=True)
    ]


def test_texts_plainly_near_a_name_are_the_examples_and_labels_take_turns(server, log_of):
    harness = Harness(server, small=True)
    rows = log_of(TEXTS, harness).label(QUESTION, LABELS)
    assert rows["label"].to_list() == ["card", "card", "loan", "card", "cash", "loan"]
    found = examples_in(server)
    assert set(found) == {(TEXTS[n], rows["label"][n]) for n in (0, 2, 3, 5)}
    assert [label for _, label in found] in (["card", "loan"] * 2, ["loan", "card"] * 2)
    assert len(server.calls) == 6
    assert harness.notices[0].startswith("Labelling 6 texts: 6 calls")


def test_only_labels_with_few_examples_are_given_more(server, log_of):
    examples = dict.fromkeys("abcde", "card") | {"coins": "cash", "debt": "loan"}
    log_of(TEXTS, Harness(server, small=True)).label(QUESTION, LABELS, examples=examples)
    assert dict(examples_in(server)) == examples | {TEXTS[2]: "loan", TEXTS[5]: "loan"}


@pytest.mark.parametrize("labels", [["yes", "no"], ["card", "other"]])
def test_names_that_few_texts_are_near_give_no_examples(log_of, labels):
    with Loopback(lambda call: labels[0]) as server:
        log_of(TEXTS, Harness(server, small=True)).label(QUESTION, labels)
    assert examples_in(server) == []


def test_the_farthest_texts_are_the_examples_of_a_catch_all(server, log_of):
    log_of(TEXTS, Harness(server, small=True)).label(QUESTION, ["card", "loan", "Other"])
    assert [text for text, label in examples_in(server) if label == "Other"] == ["rain"]


def test_among_many_labels_and_no_examples_a_text_is_offered_the_nearest(log_of):
    labels = [*LABELS, "fees", "other"]
    with Loopback(first_label) as server:
        harness = Harness(server, small=True, model="llamacpp/tiny", window=8192)
        log_of(["card or loan", "rain"], harness).label(QUESTION, labels)
    offered = {call.prompt: re.findall(r'"(\w+)"', call.json["grammar"]) for call in server.calls}
    assert offered == {"INFO card or loan": ["card", "loan", "other"], "INFO rain": labels}


def test_it_goes_on_without_the_embedding_model_and_says_so(server, log_of):
    async def offline(texts, reporter):
        raise ModelError("The hub is down.")

    harness = Harness(server, small=True, changes={"embed": offline})
    assert log_of(TEXTS[:3], harness).label(QUESTION, LABELS)["label"][2] == "loan"
    assert examples_in(server) == []
    assert harness.notices[-1].endswith("labels may be less accurate. The hub is down.")


def test_a_loose_reply_is_read_and_only_a_useless_one_is_asked_for_again(log_of):
    replies = {"card lost": '"Card".', "card or loan": "Both", "loan due": "<think>Hm</think>loan"}
    with Loopback(lambda call: replies[call.prompt.removeprefix("INFO ")]) as server:
        changes = {"replays": Replays(ReplyCache(), fresh=False)}
        log = log_of(replies, Harness(server, small=True, changes=changes))
        for _ in range(2):
            assert log.label(QUESTION, LABELS)["label"].to_list() == ["card", None, "loan"]
    assert len(server.calls) == 4


def test_examples_that_fill_the_window_are_refused_before_any_call(server, log_of):
    examples = {f"{n} {'word ' * 50}": "card" for n in range(60)}
    log = log_of(TEXTS, Harness(server, small=True, window=4096))
    with pytest.raises(UsageError, match="fewer examples"):
        log.label(QUESTION, LABELS, examples=examples)
    assert not server.calls

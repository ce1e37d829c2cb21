"""`label`: the model labels some texts, and a classifier that learns from it labels the others."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from ipyrlm.agent.meaning.batch_labelling import BatchLabeller
from ipyrlm.agent.meaning.classifier import Classifier
from ipyrlm.agent.meaning.inquiry import Inquiry
from ipyrlm.agent.meaning.small_labelling import SmallLabeller
from ipyrlm.core.errors import LimitReached
from ipyrlm.core.meaning import Classify, Label, Labelled
from ipyrlm.core.text import counted


@dataclass
class Labels:
    given: dict[str, str]
    """By the user or the model."""
    guessed: dict[str, str] = field(default_factory=dict)
    """By the classifier. For a text whose label is given, it is what the others would suggest."""


async def label(inquiry: Inquiry, request: Label) -> Labelled:
    asked = request.texts[: request.sample]
    others = request.texts[len(asked) :]
    try:
        labels = await label_texts(inquiry, request, asked, others)
    except LimitReached:
        if not request.families:
            raise
        return await _by_family(inquiry, request)
    found = [labels.given.get(text) for text in asked]
    found += [labels.given.get(text) or labels.guessed.get(text) for text in others]
    if labels.guessed:
        checked = [text for text in asked[request.commonest :] if text in labels.given]
        agreed = sum(labels.guessed[text] == labels.given[text] for text in checked)
        sentence = (
            f"A classifier labelled {len(others):,} of {counted(len(found), 'text')}. Held out, it "
            f"agrees with the model on {agreed:,} of {len(checked):,} that were drawn at random."
        )
        inquiry.say(sentence)
        inquiry.note_estimate(sentence)
    return Labelled(found, inquiry.problem)


async def _by_family(inquiry: Inquiry, request: Label) -> Labelled:
    firsts: dict[int, str] = {}
    for family, text in zip(request.families, request.texts, strict=True):
        firsts.setdefault(family, text)
    labels = await label_texts(inquiry, request, [*dict.fromkeys(firsts.values())], [])
    sentence = (
        f"The limits do not allow labelling {len(request.texts):,} kinds of message, so one stood "
        "for each template. If the words that vary matter, raise the limits or pass `sample`."
    )
    inquiry.say(sentence)
    inquiry.note_estimate(sentence)
    return Labelled([labels.given.get(firsts[each]) for each in request.families], inquiry.problem)


async def label_texts(
    inquiry: Inquiry, request: Classify, asked: Sequence[str], others: Sequence[str]
) -> Labels:
    """State the cost, have the model label `asked`, and guess at `others`. All are different."""
    labeller = (SmallLabeller if inquiry.model.small else BatchLabeller)(inquiry, request)
    unknown = [text for text in asked if text not in request.examples]
    usage = labeller.expected_usage(unknown)
    try:
        inquiry.admit(usage)
    except LimitReached as limit:
        advice = f"Labelling {counted(len(unknown), 'text')} is too much: pass a smaller `sample`."
        raise LimitReached(f"{advice} {limit}", limit.limit) from None
    rest = f"A classifier on this machine reads {len(others):,} more." if others else ""
    inquiry.announce(f"Labelling {counted(len(unknown), 'text')}", usage, rest)
    # First, so that nothing has been paid for if the embedding model cannot be fetched.
    texts = list(dict.fromkeys([*request.examples, *asked, *others]))
    vectors = await inquiry.embed(texts) if others else None

    answered = await labeller.label(unknown) if unknown else {}
    if missing := len(unknown) - len(answered):
        reason = f"No label for {missing:,} of {counted(len(unknown), 'text')}"
        inquiry.left_out = replace(labeller.failure, reason=f"{reason}: {labeller.failure.reason}")
    given = answered | request.examples
    if vectors is None or (missing and not answered):
        return Labels(given)
    guesses = await asyncio.to_thread(
        _guesses, request.labels, list(map(given.get, texts)), vectors
    )
    return Labels(given, dict(zip(texts, guesses, strict=True)))


def _guesses(labels: list[str], given: list[str | None], vectors: np.ndarray) -> list[str]:
    known = [position for position, label in enumerate(given) if label is not None]
    classes = np.array([labels.index(label) for label in given if label is not None])
    classifier = Classifier(vectors[known], classes, len(labels))
    guesses = classifier.predict(vectors)
    guesses[known] = classifier.held_out
    return [labels[number] for number in guesses]

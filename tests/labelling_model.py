"""A stand-in for a model that knows every text's true label. It is for the loopback server."""

import json
import re


def items_in(call):
    """The texts that a call of `label` asks about, by id."""
    listed = re.search(r'<data from="items">\n(.*)\n</data>', call.prompt, re.DOTALL)
    return {item["id"]: item["text"] for item in map(json.loads, listed[1].split("\n"))}


def knowing(truth):
    """`truth` gives a text's label, or None for the model to pass over it."""

    def respond(call):
        labels = {number: truth(text) for number, text in items_in(call).items()}
        # Backwards, because only the ids may be relied on.
        entries = [{"id": n, "label": label} for n, label in reversed(labels.items()) if label]
        return json.dumps({"labels": entries})

    return respond


# A question that this model can be asked, with texts for it.

QUESTION, LABELS = "Is it bad?", ["bad", "fine"]


def truth(text):
    return "bad" if "failed" in text else "fine"


def word(number):
    return "".join(chr(ord("g") + int(digit)) for digit in f"{number:04}")


def distinct(count):
    return [f"{word(n)} {'order failed' if n % 4 == 0 else 'went well'}" for n in range(count)]

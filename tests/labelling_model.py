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

"""A stand-in for a model that knows what `about` and `values` should choose, for the loopback."""

import json
import re


def listed_in(call):
    listed = re.search(r'<data from="items">\n(.*)\n</data>', call.prompt, re.DOTALL)
    return list(map(json.loads, listed[1].split("\n")))


def choosing(fits=None, value=None):
    """`fits` says whether a text does, or gives a pattern if only some of its template do.

    `value` is a pattern whose first group is the value in a text.
    """

    def choice_in(text, choices):
        if found := re.search(value, text):
            before = text[: found.start(1)].split(" ")[-1]
            twins = [c for c in choices if c.startswith(f"{found[1]} (")]
            place = f"{before}[{found[1]}]{text[found.end(1) :][:6]}"
            return next((c for c in twins if place in c), found[1])
        return None

    def respond(call):
        if options := re.findall(r"^([A-F])\. (.*)", call.prompt, re.MULTILINE):
            return next((letter for letter, text in options if fits(text)), "none")
        if small := re.fullmatch(r"Text: (.*)\nChoices: (.*)\nWanted: .*", call.prompt):
            return choice_in(small[1], small[2].split(" | ")) or "(none)"
        items = listed_in(call)
        if "choices" in items[0]:
            chosen = {item["id"]: choice_in(item["text"], item["choices"]) for item in items}
            return json.dumps({"values": [{"id": n, "choice": c} for n, c in chosen.items() if c]})
        verdicts = {item["id"]: fits(item["text"]) for item in items}
        partly = [{"id": n, "pattern": v} for n, v in verdicts.items() if isinstance(v, str)]
        return json.dumps({"fit": [n for n, v in verdicts.items() if v is True], "partly": partly})

    return respond

"""What a user is told about a step, in their own terms.

The harness's notes and refusals address the model, and end in advice for it. The user gets only
the fact, and only if it explains what they see. The run panel has the notes as they were sent.
"""

import re

from ipyrlm.core.call_tree import Step
from ipyrlm.core.text import one_line, printable

_REMARK_CHARS = 600
_SENT_BACK = "Its answer was sent back"
_REASONS = r"( It .*?\.(?= [A-Z]|$))?"
_USERS_WORDS = r"(?:.*?The user says: (.*))?"

_REFUSALS = {
    rf"The user (?:declined|has declined) that{_USERS_WORDS}": "You declined it.",
    r"A rule of the user's denies": "One of your rules denies it.",
    r"(?:That|Opening a URL) needs approval": "It needs approval, and no one could be asked.",
}
_NOTES = {
    # Why a step did not run.
    r"The user declined this cell": "You declined it.",
    rf"The cell did not run: it needs approval, and no one can be asked\.{_REASONS}": (
        r"It needs approval, and no one could be asked.\1"
    ),
    r"The cell did not run\. (SyntaxError: .*)": r"\1",
    r"The cell did not run: it would (exit Python|replace `\w+`)": r"It would \1.",
    r"The cell did not run: this is the third time": "The model had sent it twice before.",
    r"Reminder: this cell was refused before": "It was refused before.",
    r"Your reply was cut off": "The model's reply was cut off at the output limit.",
    r"The provider refused": "The provider refused the reply.",
    # What the user said, themselves or by a hook.
    r"(?:The cell did not run\. )?The user says: (.*)": r"You said: \1",
    r"(?:The cell did not run\. )?A hook of the user's objects: (.*)": r"Your hook objects: \1",
    r"(?:.*\n)?A hook of the user's rewrote": "Your hook rewrote it.",
    # Why the run goes on after FINAL.
    r"These references are wrong": f"{_SENT_BACK}: some of its references are not valid.",
    r"That answer (is empty|is a plan|does not fit the schema)": rf"{_SENT_BACK}: it \1.",
    r"Reminder: your last cell failed": f"{_SENT_BACK}: it may rest on a step that failed.",
    r"Reminder: you have not looked": f"{_SENT_BACK}: the model had not looked at the data.",
    r"Reminder: these ([\w ]+) are open": rf"{_SENT_BACK}: some \1 are open.",
    r"Nothing named": f"{_SENT_BACK}: it settles a point that is not open.",
    r"Go on with what is open": f"{_SENT_BACK}, now that a limit has been raised.",
    r"Children may contradict": "Some of its children may contradict one another.",
}


def remark(step: Step) -> str:
    said = [_refusal_in(step), *map(_reworded, step.notes)]
    return one_line(printable(" ".join(filter(None, said))), _REMARK_CHARS)


def was_declined(step: Step) -> bool:
    """Whether it ended at an edit, a command or the like that the user did not allow."""
    return bool(_refusal_in(step))


def refusal(message: str) -> str:
    """For the message of a `Refused`. It is empty unless the user's approval is what it lacked."""
    for pattern, words in _REFUSALS.items():
        if found := re.match(pattern, message, re.DOTALL):
            return f"{words} You said: {found[1]}" if found.lastindex else words
    return ""


def _refusal_in(step: Step) -> str:
    name, _, message = (step.end.error if step.end else "").partition(": ")
    return refusal(message.partition("\non line ")[0]) if name == "Refused" else ""


def _reworded(note: str) -> str:
    matches = ((re.match(pattern, note, re.DOTALL), words) for pattern, words in _NOTES.items())
    return next((found.expand(words) for found, words in matches if found), "")

"""A way to have a model choose a label for each of some texts."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ipyrlm.agent.meaning.inquiry import Inquiry
from ipyrlm.core.answer import Failure, Usage
from ipyrlm.core.errors import UsageError
from ipyrlm.core.meaning import Classify


class Labeller(ABC):
    def __init__(self, inquiry: Inquiry, request: Classify) -> None:
        self.inquiry = inquiry
        self.request = request
        self.failure = Failure("schema", "The model's replies did not give one of the labels.")
        """Why a text has no label, if one has none."""

    @abstractmethod
    def expected_usage(self, texts: Sequence[str]) -> Usage:
        """About what `label` will cost."""

    @abstractmethod
    async def label(self, texts: Sequence[str]) -> dict[str, str]:
        """The label of each text, leaving out those whose calls failed."""

    def room_for(self, texts: Sequence[str], beside: int) -> int:
        """How many characters a prompt has left for texts. It raises if the longest cannot fit."""
        room = self.inquiry.longest_prompt - beside
        if room < max(map(len, texts), default=0):
            raise UsageError(
                "The question, the labels and the examples leave no room for a text in this "
                "model's window. Give fewer examples, or shorter ones."
            )
        return room

"""A way to have a model choose a label for each of some texts."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ipyrlm.agent.meaning.inquiry import Inquiry
from ipyrlm.core.answer import Failure, Usage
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

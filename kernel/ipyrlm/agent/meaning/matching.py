"""For `about`."""

from ipyrlm.agent.meaning.inquiry import Inquiry
from ipyrlm.core.matching import Match


async def match(inquiry: Inquiry, request: Match) -> object:
    raise NotImplementedError

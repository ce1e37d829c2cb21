"""For `summarise`."""

from ipyrlm.agent.meaning.inquiry import Inquiry
from ipyrlm.core.cells import Final
from ipyrlm.core.summary import Summarise


async def summarise(inquiry: Inquiry, request: Summarise) -> Final:
    raise NotImplementedError

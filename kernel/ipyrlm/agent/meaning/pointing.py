"""For `values`."""

from ipyrlm.agent.meaning.inquiry import Inquiry
from ipyrlm.core.matching import PointAtValue


async def point_at_value(inquiry: Inquiry, request: PointAtValue) -> object:
    raise NotImplementedError

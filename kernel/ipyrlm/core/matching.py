"""What `about` and `values` ask of the harness."""

from ipyrlm.core.meaning import VerbRequest


class Match(VerbRequest, frozen=True, kw_only=True):
    verb = "about"


class PointAtValue(VerbRequest, frozen=True, kw_only=True):
    verb = "values"

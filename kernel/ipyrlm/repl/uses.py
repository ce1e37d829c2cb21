"""Ask the harness's language servers where a name is used."""

from collections.abc import Callable

from ipyrlm.core.errors import RlmError
from ipyrlm.core.source import Definitions, Uses
from ipyrlm.rpc.link import link
from ipyrlm.rpc.protocol import FindUses

names_a_server: list[Callable[[], bool]] = []
"""Says whether the settings name a language server. If not, no harness is started for this."""


def find_uses(root: str, definitions: Callable[[], Definitions]) -> Uses:
    if not any(link.started or check() for check in names_a_server):
        return {}
    try:
        uses: Uses | None = link.call(FindUses(root=root, definitions=definitions()), Uses | None)
    except RlmError as error:
        link.reporter.say(f"These references go by spelling. {error}")
        return {}
    return uses or {}

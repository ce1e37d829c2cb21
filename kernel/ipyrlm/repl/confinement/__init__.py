"""A process gives up its access to files, keys, the network and other processes, for good.

No part is enough alone. Start a fresh interpreter with `clean_environment`, a new scratch folder
and no inherited descriptors. In it, call these in order: `die_with_parent`, `limit_resources`,
`restrict_files`, `restrict_calls`, `self_test`.
"""

from ipyrlm.repl.confinement.checks import self_test, unavailable
from ipyrlm.repl.confinement.environment import clean_environment
from ipyrlm.repl.confinement.landlock import restrict_files
from ipyrlm.repl.confinement.linux import ConfinementError
from ipyrlm.repl.confinement.process import die_with_parent, dying_with_parent, limit_resources
from ipyrlm.repl.confinement.seccomp import restrict_calls

__all__ = [
    "ConfinementError",
    "clean_environment",
    "die_with_parent",
    "dying_with_parent",
    "limit_resources",
    "restrict_calls",
    "restrict_files",
    "self_test",
    "unavailable",
]

"""Make a process give up, for good, its access to files, keys, the network and other processes.

No step is enough alone. Start a fresh interpreter with `clean_environment`, a new scratch folder
and no inherited descriptors. In it, call these in order: `die_with_parent`, `limit_resources`,
`restrict_files`, `restrict_calls`, `self_test`.
"""

from ipyrlm.sandbox.checks import self_test, unavailable
from ipyrlm.sandbox.landlock import restrict_files
from ipyrlm.sandbox.process import (
    OUTPUT_FOLDER,
    clean_environment,
    die_with_parent,
    dying_with_parent,
    limit_resources,
    output_folder,
)
from ipyrlm.sandbox.seccomp import restrict_calls
from ipyrlm.sandbox.syscalls import ConfinementError

__all__ = [
    "OUTPUT_FOLDER",
    "ConfinementError",
    "clean_environment",
    "die_with_parent",
    "dying_with_parent",
    "limit_resources",
    "output_folder",
    "restrict_calls",
    "restrict_files",
    "self_test",
    "unavailable",
]

"""Limit which system calls a process can make. See seccomp(2).

A call that is not named here fails. That includes the calls that change a file without opening it,
which Landlock does not see: chmod, chown, utimes, setxattr and truncate.
"""

import ctypes
import errno
import os
import struct
from collections.abc import Iterable, Mapping

from ipyrlm.sandbox import syscalls
from ipyrlm.sandbox.syscalls import ARCHITECTURES, ConfinementError, numbers

Rule = list[tuple[int, int, int, int]]
"""Classic BPF instructions, each (operation, skip if true, skip if false, operand).

Every path through a rule ends in a verdict. Rules nest, so no jump leaves the rule that it is in.
"""

LOAD, AND, JUMP_EQUAL, JUMP_AT_LEAST, RETURN = 0x20, 0x54, 0x15, 0x35, 0x06

# Offsets in struct seccomp_data
NUMBER, ARCHITECTURE, ARGUMENTS = 0, 4, 16

RET_ALLOW, RET_ERRNO = 0x7FFF0000, 0x00050000
ALL_BITS = 0xFFFFFFFF
ALLOW: Rule = [(RETURN, 0, 0, RET_ALLOW)]
DENY: Rule = [(RETURN, 0, 0, RET_ERRNO | errno.EPERM)]
# If told that a call does not exist, libc falls back on an older one whose arguments we can see.
ABSENT: Rule = [(RETURN, 0, 0, RET_ERRNO | errno.ENOSYS)]

SET_MODE_FILTER, GET_ACTION_AVAIL = 1, 2
FILTER_FLAG_TSYNC = 1
FIRST_RECENT_CALL = 424  # x32 calls, which have bit 30 set, also lie above this number.

HARMLESS = """
    read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek sendfile
    copy_file_range close close_range dup dup2 dup3 pipe pipe2 flock fsync fdatasync ftruncate
    fadvise64 readahead

    stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink
    readlinkat getdents64 getcwd chdir fchdir umask mkdir mkdirat rmdir unlink unlinkat rename
    renameat renameat2 link linkat

    brk munmap mremap mprotect madvise msync mincore membarrier get_mempolicy

    futex set_robust_list set_tid_address rseq sched_yield sched_getaffinity sched_getparam
    sched_getscheduler sched_get_priority_max sched_get_priority_min getcpu exit exit_group

    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait
    sigaltstack restart_syscall pause alarm getitimer setitimer

    poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait
    epoll_pwait2 eventfd2 timerfd_create timerfd_settime timerfd_gettime nanosleep clock_nanosleep
    clock_gettime clock_getres gettimeofday time times

    recvfrom recvmsg shutdown getsockname getpeername getsockopt

    getpid gettid getppid getpgid getpgrp getuid geteuid getresuid getgid getegid getresgid
    getgroups getrlimit getrusage getpriority getrandom sysinfo uname
"""
SERVING = "accept accept4 setsockopt"

# These constants are the same on both architectures.
CLONE_THREAD, CLONE_NAMESPACES = 0x10000, 0x7E020000
O_ACCMODE, O_TRUNC = 0o3, 0o1000
MAP_SHARED, MAP_ANONYMOUS, MAP_GROWSDOWN = 0x1, 0x20, 0x100
AF_UNIX, SOCK_STREAM, SOCK_TYPE_MASK = 1, 1, 0xF

# Left out: TIOCSTI, which types into a terminal, and those that set a file's attributes.
IOCTLS = {
    "TCGETS": 0x5401,
    "TCGETS2": 0x802C542A,
    "TIOCGWINSZ": 0x5413,
    "FIONREAD": 0x541B,
    "FIONBIO": 0x5421,
    "FIONCLEX": 0x5450,
    "FIOCLEX": 0x5451,
}
# Left out: F_SETOWN, which has signals sent to another process.
FCNTLS = {
    "F_DUPFD": 0,
    "F_GETFD": 1,
    "F_SETFD": 2,
    "F_GETFL": 3,
    "F_SETFL": 4,
    "F_GETLK": 5,
    "F_SETLK": 6,
    "F_SETLKW": 7,
    "F_OFD_GETLK": 36,
    "F_OFD_SETLK": 37,
    "F_OFD_SETLKW": 38,
    "F_DUPFD_CLOEXEC": 1030,
}
PRCTLS = {"PR_SET_NAME": 15, "PR_GET_NAME": 16, "PR_SET_VMA": 0x53564D41}


def available() -> bool:
    try:
        syscalls.call("seccomp", GET_ACTION_AVAIL, 0, struct.pack("=I", RET_ERRNO))
    except ConfinementError:
        return False
    return True


def restrict_calls(*, serving: bool = False) -> None:
    """From now on no thread can start a process, signal another, or make a connection.

    With `serving`, sockets that are already listening can still accept connections.
    """
    syscalls.renounce_new_privileges()
    code = program(os.uname().machine, os.getpid(), serving=serving)
    buffer = ctypes.create_string_buffer(code)
    description = struct.pack("HP", len(code) // 8, ctypes.addressof(buffer))
    if thread := syscalls.call("seccomp", SET_MODE_FILTER, FILTER_FLAG_TSYNC, description):
        raise ConfinementError(
            f"Cannot confine this process: thread {thread} has a seccomp filter of its own."
        )


def program(machine: str, pid: int, *, serving: bool) -> bytes:
    """The assembled BPF filter for process `pid` on this architecture."""
    rules = _conditional_rules(pid) | dict.fromkeys(HARMLESS.split(), ALLOW)
    if serving:
        rules |= dict.fromkeys(SERVING.split(), ALLOW)
    table = numbers(machine)
    native = _by_number(
        {table[name]: rule for name, rule in rules.items() if name in table},
        otherwise=_from_number(FIRST_RECENT_CALL, ABSENT, DENY),
    )
    return _assemble(_when(ARCHITECTURE, [ARCHITECTURES[machine]], native, ABSENT))


def _conditional_rules(pid: int) -> dict[str, Rule]:
    """The calls that are allowed only with certain arguments, or that fail in a special way."""
    to_itself = _when(_argument(0), [pid], ALLOW, DENY)
    # Only stream pairs: one of a pair of datagram sockets could still send to any address.
    stream = _when(_argument(1), [SOCK_STREAM], ALLOW, DENY, mask=SOCK_TYPE_MASK)
    return {
        "open": _opening(flags=_argument(1)),
        "openat": _opening(flags=_argument(2)),
        "mmap": _mapping(flags=_argument(3)),
        "clone": _when(
            _argument(0), [CLONE_THREAD], ALLOW, DENY, mask=CLONE_THREAD | CLONE_NAMESPACES
        ),
        "kill": to_itself,
        "tgkill": to_itself,
        "socketpair": _when(_argument(0), [AF_UNIX], stream, DENY),
        "sendto": _when_null(4, ALLOW, DENY),  # Given an address, TCP Fast Open connects to it.
        "prlimit64": _when_null(2, ALLOW, DENY),
        "ioctl": _when(_argument(1), IOCTLS.values(), ALLOW, _fail(errno.ENOTTY)),
        "fcntl": _when(_argument(1), FCNTLS.values(), ALLOW, DENY),
        "prctl": _when(_argument(0), PRCTLS.values(), ALLOW, DENY),
        # It could take disk space beyond the file size limit.
        "fallocate": _fail(errno.EOPNOTSUPP),
    }


def _opening(flags: int) -> Rule:
    """Deny O_TRUNC without write access, which Landlock lets empty a file before Linux 6.2."""
    return _when(flags, [O_TRUNC, O_TRUNC | O_ACCMODE], DENY, ALLOW, mask=O_TRUNC | O_ACCMODE)


def _mapping(flags: int) -> Rule:
    """Deny shared memory and growing stacks, because RLIMIT_DATA counts neither."""
    shared_memory = MAP_SHARED | MAP_ANONYMOUS
    unless_shared = _when(flags, [shared_memory], DENY, ALLOW, mask=shared_memory)
    return _when(flags, [0], unless_shared, DENY, mask=MAP_GROWSDOWN)


def _fail(error_number: int) -> Rule:
    return [(RETURN, 0, 0, RET_ERRNO | error_number)]


def _argument(index: int, *, high: bool = False) -> int:
    """The offset of 32 bits of an argument. For an `int`, Linux too reads only the low half."""
    return ARGUMENTS + 8 * index + 4 * high


def _when(
    field: int, values: Iterable[int], then: Rule, otherwise: Rule, *, mask: int = ALL_BITS
) -> Rule:
    """Apply `then` if the masked field is one of `values`, or else `otherwise`."""
    options = list(values)
    tests = [
        (JUMP_EQUAL, len(options) - position + len(otherwise), 0, value)
        for position, value in enumerate(options, start=1)
    ]
    return [(LOAD, 0, 0, field), (AND, 0, 0, mask), *tests, *otherwise, *then]


def _when_null(index: int, then: Rule, otherwise: Rule) -> Rule:
    high_half = _when(_argument(index, high=True), [0], then, otherwise)
    return _when(_argument(index), [0], high_half, otherwise)


def _by_number(rules: Mapping[int, Rule], otherwise: Rule) -> Rule:
    program = [(LOAD, 0, 0, NUMBER)]
    for number, rule in rules.items():
        program += [(JUMP_EQUAL, 0, len(rule), number), *rule]
    return program + otherwise


def _from_number(first: int, then: Rule, otherwise: Rule) -> Rule:
    return [(LOAD, 0, 0, NUMBER), (JUMP_AT_LEAST, 0, len(then), first), *then, *otherwise]


def _assemble(rule: Rule) -> bytes:
    return b"".join(struct.pack("<HBBI", *instruction) for instruction in rule)

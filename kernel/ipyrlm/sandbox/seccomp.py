"""Which system calls a process can make. See seccomp(2).

A call that is not named here fails. That includes those that change a file without opening it,
which Landlock does not see: chmod, chown, utimes, setxattr and truncate.
"""

import ctypes
import errno
import os
import struct

from ipyrlm.sandbox import bpf, linux
from ipyrlm.sandbox.bpf import ALLOW, Rule, argument, fail, when, when_null
from ipyrlm.sandbox.syscalls import ARCHITECTURES, numbers

SET_MODE_FILTER, GET_ACTION_AVAIL = 1, 2
FILTER_FLAG_TSYNC = 1

DENY = fail(errno.EPERM)
# Told that a call does not exist, libc falls back on an older one, whose arguments we can see.
ABSENT = fail(errno.ENOSYS)
FIRST_RECENT_CALL = 424  # x32 calls, which have bit 30 set, are above it too.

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

# Neither TIOCSTI, which types into a terminal, nor those that set a file's attributes.
IOCTLS = {
    "TCGETS": 0x5401,
    "TCGETS2": 0x802C542A,
    "TIOCGWINSZ": 0x5413,
    "FIONREAD": 0x541B,
    "FIONBIO": 0x5421,
    "FIONCLEX": 0x5450,
    "FIOCLEX": 0x5451,
}
# Not F_SETOWN, which has signals sent to another process.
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
        linux.call("seccomp", GET_ACTION_AVAIL, 0, struct.pack("=I", bpf.RET_ERRNO))
    except linux.ConfinementError:
        return False
    return True


def restrict_calls(*, serving: bool = False) -> None:
    """From now on no thread can start a process, signal another, or make a connection.

    With `serving`, sockets that are already listening can still accept connections.
    """
    linux.renounce_new_privileges()
    code = program(os.uname().machine, os.getpid(), serving=serving)
    buffer = ctypes.create_string_buffer(code)
    description = struct.pack("HP", len(code) // 8, ctypes.addressof(buffer))
    if thread := linux.call("seccomp", SET_MODE_FILTER, FILTER_FLAG_TSYNC, description):
        raise linux.ConfinementError(
            f"Cannot confine this process: thread {thread} has a seccomp filter of its own."
        )


def program(machine: str, pid: int, *, serving: bool) -> bytes:
    rules = _conditional_rules(pid) | dict.fromkeys(HARMLESS.split(), ALLOW)
    if serving:
        rules |= dict.fromkeys(SERVING.split(), ALLOW)
    table = numbers(machine)
    native = bpf.by_number(
        {table[name]: rule for name, rule in rules.items() if name in table},
        otherwise=bpf.from_number(FIRST_RECENT_CALL, ABSENT, DENY),
    )
    return bpf.assemble(when(bpf.ARCHITECTURE, [ARCHITECTURES[machine]], native, ABSENT))


def _conditional_rules(pid: int) -> dict[str, Rule]:
    to_itself = when(argument(0), [pid], ALLOW, DENY)
    # One of a pair of datagram sockets could still send to any address.
    stream = when(argument(1), [SOCK_STREAM], ALLOW, DENY, mask=SOCK_TYPE_MASK)
    return {
        "open": _opening(flags=argument(1)),
        "openat": _opening(flags=argument(2)),
        "mmap": _mapping(flags=argument(3)),
        "clone": when(
            argument(0), [CLONE_THREAD], ALLOW, DENY, mask=CLONE_THREAD | CLONE_NAMESPACES
        ),
        "kill": to_itself,
        "tgkill": to_itself,
        "socketpair": when(argument(0), [AF_UNIX], stream, DENY),
        "sendto": when_null(4, ALLOW, DENY),  # Given an address, TCP Fast Open connects to it.
        "prlimit64": when_null(2, ALLOW, DENY),
        "ioctl": when(argument(1), IOCTLS.values(), ALLOW, fail(errno.ENOTTY)),
        "fcntl": when(argument(1), FCNTLS.values(), ALLOW, DENY),
        "prctl": when(argument(0), PRCTLS.values(), ALLOW, DENY),
        "fallocate": fail(errno.EOPNOTSUPP),  # It can take disk beyond the cap on a file's size.
    }


def _opening(flags: int) -> Rule:
    """Before Linux 6.2, Landlock lets a file be emptied by an open that does not ask to write."""
    return when(flags, [O_TRUNC, O_TRUNC | O_ACCMODE], DENY, ALLOW, mask=O_TRUNC | O_ACCMODE)


def _mapping(flags: int) -> Rule:
    """RLIMIT_DATA counts neither shared memory nor stacks that grow."""
    shared_memory = MAP_SHARED | MAP_ANONYMOUS
    unless_shared = when(flags, [shared_memory], DENY, ALLOW, mask=shared_memory)
    return when(flags, [0], unless_shared, DENY, mask=MAP_GROWSDOWN)

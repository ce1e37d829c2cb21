"""The filter of each architecture, run in an interpreter since a machine can load only its own."""

import ctypes
import errno
import struct

import pytest

from ipyrlm.sandbox import seccomp, syscalls

PID = 4321
AUDIT_ARCH = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7, "i386": 0x40000003, "arm": 0x40000028}
THREAD = 0x3D0F00  # The flags of pthread_create

pytestmark = pytest.mark.parametrize("machine", syscalls.ARCHITECTURES)


def interpret(program, architecture, number, *arguments):
    padded = arguments + (0,) * (6 - len(arguments))
    data = struct.pack("<IIQ6Q", number, AUDIT_ARCH[architecture], 0, *padded)
    instructions = list(struct.iter_unpack("<HBBI", program))
    position = accumulator = 0
    while True:
        operation, if_true, if_false, operand = instructions[position]
        position += 1
        match operation:
            case 0x20:
                (accumulator,) = struct.unpack_from("<I", data, operand)
            case 0x54:
                accumulator &= operand
            case 0x15:
                position += if_true if accumulator == operand else if_false
            case 0x35:
                position += if_true if accumulator >= operand else if_false
            case _:
                assert operation == 0x06
                return "allow" if operand == 0x7FFF0000 else errno.errorcode[operand - 0x50000]


@pytest.fixture
def number_of(machine):
    """Numbers from libseccomp, so that our table is not its own witness."""
    try:
        resolve = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name_arch
    except OSError:
        pytest.skip("libseccomp is not installed")
    return lambda name: resolve(ctypes.c_uint32(AUDIT_ARCH[machine]), name.encode())


def test_the_table_is_right_and_complete(machine, number_of):
    named = {*seccomp.HARMLESS.split(), *seccomp.SERVING.split(), *syscalls.NUMBERS}
    expected = {name: number_of(name) for name in named if number_of(name) >= 0}
    assert syscalls.numbers(machine) == expected


def test_verdicts(machine, number_of):
    program = seccomp.program(machine, PID, serving=False)
    for verdict, name, *arguments in [
        ("allow", "read"),
        ("allow", "clone", THREAD),
        ("EPERM", "clone", 17),
        ("EPERM", "clone", THREAD | 0x40000000),
        ("ENOSYS", "clone3"),
        ("ENOSYS", "openat2"),
        ("ENOSYS", "io_uring_setup"),
        ("ENOSYS", "pidfd_send_signal"),
        ("allow", "tgkill", PID),
        ("EPERM", "tgkill", PID + 1),
        ("EPERM", "kill", 0),
        ("EPERM", "kill", 2**64 - 1),
        ("allow", "socketpair", 1, 1 | 0x80000),
        ("EPERM", "socketpair", 1, 2),
        ("allow", "sendto", 3, 1, 1, 0, 0),
        ("EPERM", "sendto", 3, 1, 1, 0, 2**32),
        ("allow", "prlimit64", 0, 2, 0, 8),
        ("EPERM", "prlimit64", 0, 2, 8),
        ("EPERM", "prlimit64", 0, 2, 2**32),
        ("allow", "prctl", 15),
        ("EPERM", "prctl", 1),
        ("allow", "ioctl", 0, 0x5401),
        ("ENOTTY", "ioctl", 0, 0x5412),
        ("ENOTTY", "ioctl", 0, 2**32 | 0x5412),
        ("allow", "openat", 0, 0, 0o1001),
        ("EPERM", "openat", 0, 0, 0o1000),
        ("allow", "mmap", 0, 1, 3, 0x22),
        ("allow", "mmap", 0, 1, 1, 0x01),
        ("EPERM", "mmap", 0, 1, 3, 0x21),
        ("EPERM", "mmap", 0, 1, 3, 0x122),
    ]:
        assert interpret(program, machine, number_of(name), *arguments) == verdict, name


def test_serving_adds_only_accepting(machine, number_of):
    def allowed(serving):
        program = seccomp.program(machine, PID, serving=serving)
        return {number for number in range(600) if interpret(program, machine, number) == "allow"}

    serving = allowed(True)
    assert serving - allowed(False) == set(map(number_of, ["accept", "accept4", "setsockopt"]))
    forbidden = """
        fork vfork execve execveat socket connect bind listen sendmsg sendmmsg ptrace tkill
        process_vm_readv process_vm_writev rt_sigqueueinfo setrlimit setuid setsid unshare mount
        chmod fchmod fchmodat fchown fchownat utimensat setxattr fsetxattr truncate memfd_create
        shmget keyctl bpf open_by_handle_at inotify_add_watch
    """
    assert serving.isdisjoint(map(number_of, forbidden.split()))


def test_other_calling_conventions_are_refused(machine):
    program = seccomp.program(machine, PID, serving=True)
    for number in range(600):
        assert interpret(program, machine, 0x40000000 | number) == "ENOSYS"  # x32
        for foreign in AUDIT_ARCH.keys() - {machine}:
            assert interpret(program, foreign, number) == "ENOSYS"

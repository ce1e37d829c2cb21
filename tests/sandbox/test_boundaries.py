"""What a confined process can and cannot do, tried in real processes."""

import select
import signal
import socket
import subprocess
import uuid

import pytest

from ipyrlm.sandbox import clean_environment, landlock

FILES_ONLY = "restrict_files([granted], scratch)"
CALLS_ONLY = "restrict_calls()"


def expect(cage, expected, **how):
    assert cage.outcomes(expected, **how) == expected


def test_reads_only_what_was_granted(cage):
    (cage.granted / "link").symlink_to(cage.outside / "secret")
    expected = {
        "(granted / 'log').read_text()": "done",
        "os.listdir(granted)": "done",
        "(outside / 'one file').read_text()": "done",
        "secret.read_text()": "EACCES",
        "(granted / 'link').read_text()": "EACCES",
        "os.listdir('.')": "EACCES",
        f"open({__file__!r})": "EACCES",
        "open(f'/proc/{os.getppid()}/environ')": "EACCES",
        "open(f'/proc/{os.getppid()}/cmdline')": "EACCES",
        "os.listdir('/etc')": "EACCES",
    }
    expect(cage, expected, environment={"PYTHONPATH": str(cage.outside)})


def test_a_project_that_is_its_own_virtual_environment_is_not_readable(cage):
    before = "sys.prefix = sys.exec_prefix = str(outside)"
    expect(cage, {"secret.read_text()": "EACCES"}, before=before)


def test_a_planted_variable_is_not_inherited(cage, monkeypatch):
    monkeypatch.setenv("PLANTED", "hunter2")
    assert "hunter2" not in cage.run("print(dict(os.environ))")


@pytest.mark.parametrize("abi", [1, 2, 3, 4, 5, 6])
def test_changes_nothing_outside_scratch(cage, abi):
    if abi > landlock.version():
        pytest.skip(f"this machine has no Landlock {abi}")
    before = f"""
        from ipyrlm.sandbox import landlock
        landlock.version = lambda: {abi}
        log = granted / "log"
    """
    attempts = [
        "(granted / 'new').write_text('x')",
        "log.open('a')",
        "log.unlink()",
        "log.rename(granted / 'moved')",
        "log.rename(scratch / 'moved')",
        "os.link(secret, scratch / 'linked')",
        "(outside / 'folder').mkdir()",
        "log.chmod(0o777)",
        "os.fchmod(os.open(log, os.O_RDONLY), 0o777)",
        "os.chown(log, os.getuid(), os.getgid())",
        "os.utime(log, (0, 0))",
        "os.setxattr(log, 'user.mark', b'x')",
        "os.truncate(log, 0)",
        "os.open(log, os.O_RDONLY | os.O_TRUNC)",
        "os.open(secret, os.O_ACCMODE | os.O_TRUNC)",
    ]
    changed_at = (cage.granted / "log").stat().st_ctime_ns
    assert set(cage.outcomes(attempts, before=before).values()) <= {"EACCES", "EPERM", "EXDEV"}
    assert (cage.granted / "log").stat().st_ctime_ns == changed_at
    assert (cage.outside / "secret").read_text() == "secret"


def test_scratch_holds_only_files_and_folders(cage):
    expected = {
        "(scratch / 'folder').mkdir()": "done",
        "(scratch / 'file').write_text('x')": "done",
        "(scratch / 'file').write_text('again')": "done",
        "(scratch / 'file').rename(scratch / 'renamed')": "done",
        "(scratch / 'link').symlink_to(secret)": "EACCES",
        "os.mkfifo(scratch / 'fifo')": "EACCES",
        "os.mknod(scratch / 'socket', stat.S_IFSOCK)": "EACCES",
        "os.mknod(scratch / 'null', stat.S_IFCHR, os.makedev(1, 3))": "EACCES",
    }
    expect(cage, expected, before="import stat", confine=FILES_ONLY)


@pytest.mark.parametrize("serving", [False, True])
def test_listeners_are_unreachable(cage, serving):
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX) as unix,
    ):
        udp.bind(("127.0.0.1", 0))
        unix.bind(f"\0{uuid.uuid4()}")
        unix.listen()
        before = f"""
            from socket import *
            tcp, udp, unix = {[each.getsockname() for each in (tcp, udp, unix)]}
            early_tcp, early_udp = socket(), socket(type=SOCK_DGRAM)
        """
        attempts = [
            "create_connection(tcp)",
            "socket(type=SOCK_DGRAM).sendto(b'x', udp)",
            "socket(AF_UNIX).connect(unix)",
            "socketpair()[0].connect(unix)",
            "socketpair(type=SOCK_DGRAM)",
            "early_tcp.connect(tcp)",
            "early_tcp.sendto(b'x', MSG_FASTOPEN, tcp)",
            "early_udp.sendto(b'x', udp)",
            "early_udp.sendmsg([b'x'], [], 0, udp)",
        ]
        confine = f"{FILES_ONLY}; restrict_calls({serving=})"
        expect(cage, dict.fromkeys(attempts, "EPERM"), before=before, confine=confine)
        assert select.select([tcp, udp, unix], [], [], 0)[0] == []


def test_other_processes_are_out_of_reach(cage):
    expected = {
        "os.fork() or os._exit(0)": "EPERM",
        "subprocess.run([sys.executable, '-V'])": "EPERM",
        "os.posix_spawn(sys.executable, ['python', '-V'], {})": "EPERM",
        "os.execv(sys.executable, ['python', '-V'])": "EPERM",
        "os.kill(os.getppid(), 0)": "EPERM",
        "os.killpg(os.getpgrp(), 0)": "EPERM",
        "fcntl.fcntl(1, fcntl.F_SETOWN, os.getppid())": "EPERM",
        "os.kill(os.getpid(), 0)": "done",
    }
    expect(cage, expected, before="import fcntl, subprocess", confine=CALLS_ONLY)


def test_threads_that_were_already_running_are_restricted(cage):
    before = """
        import concurrent.futures, socket
        pool = concurrent.futures.ThreadPoolExecutor(1)
        pool.submit(int).result()
    """
    expected = {"pool.submit(socket.socket).result()": "EPERM"}
    expect(cage, expected, before=before, confine=CALLS_ONLY)


def test_memory_and_file_size_are_capped_for_good(cage):
    code = """
        import mmap, resource
        print(outcome(lambda: mmap.mmap(-1, 2**30, mmap.MAP_PRIVATE)))
        print(outcome(lambda: mmap.mmap(-1, 3 * 2**30, mmap.MAP_PRIVATE)))
        print(outcome(lambda: mmap.mmap(-1, 3 * 2**30, mmap.MAP_SHARED)))
        print(outcome(lambda: resource.prlimit(0, resource.RLIMIT_DATA, (-1, -1))))
        print(outcome(lambda: (scratch / "big").open("wb").truncate(2**35)))
        print(*resource.getrlimit(resource.RLIMIT_CORE))
    """
    assert cage.run(code).split() == ["done", "ENOMEM", "EPERM", "EPERM", "EFBIG", "0", "0"]


def test_a_lower_limit_is_kept(cage):
    code = "import resource; print(resource.getrlimit(resource.RLIMIT_DATA)[1])"
    assert cage.run(code, before="limit_resources(2**30)") == str(2**30)


def test_the_child_of_a_confined_process_dies_with_it(cage):
    child = (
        "import sys, time; from ipyrlm.sandbox import *; "
        "die_with_parent(int(sys.argv[1])); print(flush=True); "
        "time.sleep(20); sys.exit('survived')"
    )
    before = f"""
        import subprocess
        command = [sys.executable, "-c", {child!r}, str(os.getpid())]
        child = subprocess.Popen(command, stdout=subprocess.PIPE)
        child.stdout.readline()
    """
    command = cage.command(f"os.kill(os.getpid(), {signal.SIGKILL:d})", before=before)
    # The child shares standard error, so this returns only when both have gone.
    done = subprocess.run(command, env=clean_environment(cage.scratch), capture_output=True)
    assert (done.returncode, done.stderr) == (-signal.SIGKILL, b"")


def test_a_process_whose_parent_has_already_gone_exits(cage):
    command = cage.command("print('alive')", confine="die_with_parent(os.getpid())")
    done = subprocess.run(command, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (1, b"", b"")


@pytest.mark.parametrize(
    ("confine", "call", "message"),
    [
        (FILES_ONLY, "self_test(scratch, secret)", "can create a socket, start a process."),
        (CALLS_ONLY, "self_test(scratch, secret)", "secret, write in"),
        (FILES_ONLY, "self_test(scratch, outside / 'missing')", "could not be tested"),
        ("", "restrict_files([], scratch / 'missing')", "there is no folder"),
        (
            "import threading; threading.Thread(target=threading.Event().wait, daemon=1).start()",
            FILES_ONLY,
            "other threads",
        ),
    ],
)
def test_incomplete_confinement_is_an_error(cage, confine, call, message):
    code = f"try: {call}\nexcept ConfinementError as error: print(error)"
    assert message in cage.run(code, confine=confine)

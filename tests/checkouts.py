"""Git repositories for tests."""

import os
import subprocess

from ipyrlm.sources import open_source


def open_repo(location, rev, services):
    return open_source(location, services, kind="repo", rev=rev)


class Checkout:
    """A work tree, made and judged by the real git."""

    def __init__(self, path, services, *init):
        self.path, self._services = path, services
        path.mkdir()
        self.git("init", "-b", "main", *init)

    def git(self, *arguments):
        settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        isolated = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        environment = {"PATH": os.environ["PATH"], **isolated}
        command = ["git", "-C", self.path, *settings, *arguments]
        return subprocess.check_output(command, env=environment, text=True).strip()

    def write(self, files):
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(
                content.encode() if isinstance(content, str) else content
            )
        return self

    def commit(self, files=None, message="Change"):
        self.write(files or {}).git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def open(self, rev=None):
        return open_repo(self.path, rev, self._services)


MAILER = """import logging

log = logging.getLogger("mailer")


def send(address, tries=3):
    for attempt in range(tries):
        if deliver(address):
            return True
    log.error("Gave up on %s after %d tries", address, tries)
    return False


def deliver(address):
    return "@" in address
"""
MAILER_LOG = """\
2026-03-04 10:00:00,000 INFO mailer: Starting with 2 queues
2026-03-04 10:00:05,000 ERROR mailer: Gave up on box7 after 1 tries
2026-03-04 10:00:09,000 ERROR mailer: Gave up on box9 after 1 tries
"""


def write_mailer(path):
    """A small program with a story: two authors, a rename, and the change behind `MAILER_LOG`."""
    checkout = Checkout(path, None)
    start = "from mail.sending import log, send\n\n\ndef main():\n"
    start += '    log.info(f"Starting with {2} queues")\n    send("box7")\n'
    test = "from mail.sending import send\n\n\ndef test_send():\n    send('a@b')\n"
    impatient = MAILER.replace("tries=3", "tries=1").replace("log.error", "log.critical")
    for day, (author, message, files) in enumerate(
        [
            ("First Author", "Send mail", {"mail/out.py": MAILER}),
            ("First Author", "Add the command", {"mail/sending.py": MAILER, "mail/cli.py": start}),
            (
                "Second Author",
                "Try only once\n\nRetries flooded the relay.",
                {"mail/sending.py": impatient},
            ),
            ("Second Author", "Test sending", {"tests/test_sending.py": test}),
        ],
        start=1,
    ):
        if day == 2:
            (path / "mail/out.py").unlink()
        checkout.write(files).git("add", "-A")
        who = f"--author={author} <{author.split()[0]}@example.com>"
        checkout.git("commit", "-qm", message, who, f"--date=2026-03-0{day}T12:00Z")
        checkout.git("tag", f"v{day}")
    return checkout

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

"""Runs `mayfly` as a user would, with a home of its own."""

import json
import os
import pty
import subprocess
from contextlib import contextmanager

from . import MAYFLY


class Cli:
    """Commands run in `folder`. `env` selects the daemon."""

    def __init__(self, folder, **env):
        self.folder = folder
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder / "home"), "TZ": "UTC",
                    "G_DEBUG": "fatal-warnings",
                    **{name: value for name, value in os.environ.items() if "SAN_OPT" in name},
                    **{name: str(value) for name, value in env.items()}}

    def but(self, **env):
        return Cli(self.folder, **{**self.env, **env})

    def run(self, *args, **options):
        options = {"capture_output": True, "text": True, "timeout": 100, **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        return subprocess.run([MAYFLY, *args], cwd=self.folder, env=self.env, **options)

    def ok(self, *args, **options):
        done = self.run(*args, **options)
        assert done.returncode == 0, (done.stdout, done.stderr)
        return done.stdout

    def json(self, *args, **options):
        return json.loads(self.ok("--json", *args, **options))

    def fails(self, *args, status=1, **options):
        """What the command said, on both outputs."""
        done = self.run(*args, **options)
        assert done.returncode == status, (done.returncode, done.stdout, done.stderr)
        return done.stdout + done.stderr

    @contextmanager
    def running(self, *args, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True, **options}
        with subprocess.Popen([MAYFLY, *args], cwd=self.folder, env=self.env, **options) as process:
            try:
                yield process
            finally:
                process.terminate()

    def on_terminal(self, *args):
        """The bytes that a terminal would get."""
        ours, theirs = pty.openpty()
        shown = b""
        with self.running(*args, stdout=theirs, stderr=theirs) as process:
            os.close(theirs)
            try:
                while chunk := os.read(ours, 65536):
                    shown += chunk
            except OSError:
                pass  # the other side has closed
            os.close(ours)
            assert process.wait() == 0, shown
        return shown

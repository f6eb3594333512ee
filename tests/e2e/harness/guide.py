"""Follows a page of docs/guides: its shell blocks, in order, in one shell of an ordinary user."""

import json
import os
import re
import subprocess

from . import ROOT, until
from .rootless import User


class Guide:
    """`variables` are what the reader has set. Leaving the block checks that all was run."""

    def __init__(self, name, **variables):
        page = (ROOT / "docs/guides" / name).read_text()
        self.blocks = re.findall(r"^```sh\n(.*?)^```$", page, re.M | re.S)
        self.user = User()
        self.home = self.user.home
        self.env = {"PATH": f"{self.user.mayfly.parent}:/usr/bin:/usr/sbin:/bin", **variables}
        self.log = self.user.folder / "output"
        with open(self.log, "wb") as log:
            self.shell = subprocess.Popen([*self.user.wrapper, "bash"], env=self.env, text=True,
                                          stdin=subprocess.PIPE, stdout=log, stderr=log)
        print("set -euo pipefail; cd", file=self.shell.stdin, flush=True)
        self.taken = 0

    def start(self, words):
        """Starts the next block, which must have those words."""
        block = self.blocks.pop(0)
        assert words in block, block
        print(f"{{\n{block}}} </dev/null; printf '\\0'", file=self.shell.stdin, flush=True)

    def finish(self, timeout=110):
        """What the block printed."""
        def outputs():
            return self.log.read_text().split("\0")

        until(lambda: len(outputs()) > self.taken + 1 or self.shell.poll() is not None, timeout)
        assert self.shell.poll() is None, outputs()[-1]
        self.taken += 1
        return outputs()[self.taken - 1]

    def run(self, words, **options):
        self.start(words)
        return self.finish(**options)

    def aside(self, *args):
        """Runs `mayfly` as the same user, in another terminal."""
        return subprocess.run([*self.user.wrapper, "mayfly", *args], env=self.env, text=True,
                              capture_output=True, timeout=100)

    def sessions(self, *options):
        return json.loads(self.aside("ls", "--json", *options).stdout)["sessions"]

    def give(self, name, program):
        (self.home / name).write_text(program)
        os.chmod(self.home / name, 0o755)

    def __enter__(self):
        return self

    def __exit__(self, failed, *exception):
        self.shell.kill()
        self.shell.communicate()
        self.aside("close", "--all")
        self.aside("stop")
        print(self.log.read_text().replace("\0", "\n"))
        self.user.remove()
        assert failed or self.blocks == []


def link_in(output):
    return re.search(r"http://\S+#token=\S+", output)[0]

"""deploy/start, with and without a terminal."""

import os
import pty
import re
import select
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from harness import BUILD, ROOT, until
from harness.chromium import Chromium

START = ROOT / "deploy/start"


@pytest.fixture
def scratch():
    """The demo's TMPDIR: short, since it holds sockets."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


def environment(scratch):
    return {**os.environ, "TMPDIR": str(scratch), "MAYFLY_BUILD": str(BUILD)}


def descendants(pid):
    found = set()
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in children.read_text().split():
                found |= {child} | descendants(child)
    return found


def running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


class Terminal:
    def __init__(self, scratch):
        self.fd, inner = pty.openpty()
        self.process = subprocess.Popen(["setsid", "--ctty", START], stdin=inner, stdout=inner,
                                        stderr=inner, env=environment(scratch))
        os.close(inner)
        self.output = ""

    def expect(self, pattern):
        while not (found := re.search(pattern, self.output)):
            assert select.select([self.fd], [], [], 100)[0], self.output
            try:
                self.output += os.read(self.fd, 4096).decode(errors="replace")
            except OSError:
                pytest.fail(f"ended without {pattern!r}: {self.output}")
        return found

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        self.process.wait(60)
        os.close(self.fd)


def test_without_a_terminal_the_demo_buys_and_exits(scratch):
    done = subprocess.run([START], stdin=subprocess.DEVNULL, capture_output=True, text=True,
                          env=environment(scratch))
    assert done.returncode == 0, done.stdout + done.stderr
    assert "The shop got the order: 3 items, $57.50." in done.stdout
    assert not list(scratch.iterdir())


def test_on_a_terminal_a_person_approves_and_ctrl_c_leaves_nothing(scratch):
    with Terminal(scratch) as terminal, Chromium() as browser:
        link = terminal.expect(r"(http://\S+#token=\S+)\s")[1]
        with browser.tab(link) as tab:
            terminal.expect("Allow or deny it in the viewer")
            tab.wait_for_text("$57.50", ".approval")
            assert "got the order" not in terminal.output
            tab.click("button", "Allow")
            terminal.expect("The shop got the order")

        started = descendants(terminal.process.pid)
        assert len(started) > 5
        os.write(terminal.fd, b"\x03")
        terminal.expect("its key is destroyed")
        assert terminal.process.wait(60) == 0
        until(lambda: not any(map(running, started)))
        assert not list(scratch.iterdir())


def test_build_only_opens_nothing_and_a_wrong_flag_is_misuse(scratch):
    built = subprocess.run([START, "--build-only"], capture_output=True, text=True,
                           env=environment(scratch), check=True)
    assert built.stdout.endswith("bin/mayfly\n") and "token" not in built.stdout
    assert subprocess.run([START, "--fast"], capture_output=True).returncode == 2

"""The manual page, and completion in real shells."""

import os
import pty
import re
import select
import subprocess

import pytest

from harness import BUILD, MAYFLY
from harness.cli import Cli
from harness.guest import PLAIN

SHELLS = {
    "bash": (["bash", "--norc", "-i"], "source <(mayfly completion bash)"),
    "zsh": (["zsh", "-f"], "autoload compinit; compinit -u -D; source <(mayfly completion zsh)"),
    "fish": (["fish", "--no-config", "-i"], "mayfly completion fish | source"),
}


@pytest.fixture(scope="module")
def session(daemon):
    with daemon.open(**PLAIN) as opened:
        yield opened


@pytest.fixture
def cli(daemon, tmp_path):
    path = f"{MAYFLY.parent}:{os.environ['PATH']}"
    return Cli(tmp_path, MAYFLY_STATE_DIR=daemon.state, PATH=path, TERM="vt100", LANG="C.UTF-8")


def test_the_manual_has_every_command_option_and_example(cli):
    page = BUILD / "share/man/man1/mayfly.1"
    subprocess.run(["mandoc", "-T", "lint", "-W", "warning", page], check=True)
    shown = subprocess.check_output(["mandoc", "-T", "utf8", "-O", "width=300", page], env=cli.env)
    manual = re.sub(".\b", "", shown.decode())
    for name in re.findall(r"^  (\w+) ", cli.ok("help"), re.M):
        options, examples = cli.ok("help", name).split("Examples:\n")
        assert f"mayfly {name}" in examples
        for text in re.findall(r"--[\w-]+", options) + examples.splitlines():
            assert text.strip() in manual
    assert "--max-sessions N" in manual


def test_an_installation_has_the_manual_and_the_scripts(tmp_path):
    script = BUILD / "clients/cli/cmake_install.cmake"
    subprocess.run(["cmake", f"-DCMAKE_INSTALL_PREFIX={tmp_path}", "-P", script], check=True)
    for path in [
        "man/man1/mayfly.1",
        "bash-completion/completions/mayfly",
        "zsh/site-functions/_mayfly",
        "fish/vendor_completions.d/mayfly.fish",
    ]:
        assert "mayfly" in (tmp_path / "share" / path).read_text()


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(shell, cli, session):
    (cli.folder / "invoice.pdf").touch()
    expected = {
        "checkp": "checkpoint",
        "help scr": "help scroll",
        "open --timez": "open --timezone",
        "serve --tls-c": "serve --tls-cert",
        "shot --format j": "shot --format jpeg",
        "shot --format=j": "shot --format=jpeg",
        "scroll --at 1,1 dow": "scroll --at 1,1 down",
        "put inv": "put invoice.pdf",
        f"status {session.id[:6]}": f"status {session.id}",
        f"key -s {session.id[:6]}": f"key -s {session.id}",
    }
    command, load = SHELLS[shell]
    terminal, theirs = pty.openpty()
    process = subprocess.Popen(
        ["setsid", "--ctty", *command],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        cwd=cli.folder,
        env=cli.env,
    )

    def enter(line):
        """Ctrl-A, and `echo` in front, show what the line has become."""
        os.write(terminal, f"{line}\x01echo \x05 >> lines\n".encode())

    def lines_after(count):
        lines = cli.folder / "lines"
        for _ in range(1500):
            if lines.exists() and len(lines.read_text().splitlines()) >= count:
                break
            while select.select([terminal], [], [], 0.02)[0]:
                os.read(terminal, 65536)
        return lines.read_text().splitlines()

    try:
        os.write(terminal, f"{load}; echo loaded >> lines\n".encode())
        lines_after(1)
        for count, typed in enumerate(expected, 2):
            enter(f"mayfly {typed}\t")
            assert lines_after(count)[-1] == f"mayfly {expected[typed]}"
    finally:
        process.kill()
        process.wait()
        os.close(terminal)
        os.close(theirs)


def test_completion_starts_no_daemon_and_says_nothing_without_one(tmp_path):
    done = Cli(tmp_path).run("__complete", "status", "")
    assert (done.stdout, done.stderr, list(tmp_path.iterdir())) == ("", "", [])

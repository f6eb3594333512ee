"""The control for the sanitized run: a report from any program reaches the daemon's log."""

import os
import signal

import pytest

from harness import until
from harness.daemon import Daemon
from harness.guest import PLAIN, shell
from harness.host import pid_of
from harness.sanitizers import REPORT


@pytest.mark.parametrize("program", ["mayfly-vault", "guest-agent", "guest-runner"])
def test_a_confined_programs_report_is_seen(program):
    with Daemon() as daemon, daemon.open(grants=["exec"], **PLAIN) as session:
        shell(session, "true")
        assert not REPORT.search(daemon.log.read_text())
        os.kill(pid_of(session, program), signal.SIGSEGV)
        until(lambda: REPORT.search(daemon.log.read_text()))

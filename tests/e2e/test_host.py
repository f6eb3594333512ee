"""What the daemon makes of the host that it finds."""

import base64
import json
import os
import socket
import subprocess

import pytest

from harness import MAYFLY
from harness.daemon import Daemon


def test_swap_and_hibernation_are_warned_of_and_noted_in_the_receipt(tmp_path):
    """The kernel's files are stood in for, in a mount namespace of the test's own."""
    script = """set -e; cd "$0"; mkdir -p power; echo 'mem disk' > power/state
        echo 8:2 > power/resume; printf 'Filename\\n/no/such/swap file 1 0 -2\\n' > swaps
        echo '|/bin/collect' > pattern
        mount --bind power /sys/power; mount --bind swaps /proc/swaps
        mount --bind pattern /proc/sys/kernel/core_pattern
        mkdir -p proc; mount -t proc proc proc  # a guest gets a /proc only beside an uncovered one
        exec "$@" """
    wrapper = ["unshare", "--mount", "sh", "-c", script, tmp_path]
    doctor = subprocess.run([*wrapper, MAYFLY, "doctor"], capture_output=True, text=True)
    with Daemon(wrapper=wrapper) as daemon:
        receipt = daemon.open(app=["xterm"]).close().ok().json
        risks = json.loads(base64.b64decode(receipt["payload"]))["risks"]
        assert [r["risk"] for r in risks] == ["unencrypted_swap", "hibernation", "piped_core_dumps"]
        for risk in risks:
            start = risk["message"][:30]
            assert start in daemon.log.read_text() and start in doctor.stdout


def test_the_hosts_desktop_bus_is_never_called(tmp_path, site):
    site.pages["/"] = "<input type=file>"
    with socket.socket(socket.AF_UNIX) as bus:
        bus.bind(str(tmp_path / "bus"))
        bus.listen()
        bus.setblocking(False)
        env = {**os.environ, "DBUS_SESSION_BUS_ADDRESS": f"unix:path={tmp_path}/bus"}
        with Daemon(env=env) as daemon:
            session = daemon.open(url=site.url)
            assert session.act({"type": "click", "x": 30, "y": 105}, settle=True)["changed"]
        with pytest.raises(BlockingIOError):
            bus.accept()


def test_the_daemon_answers_to_the_names_that_it_is_given():
    with Daemon("--allow-host", "desk.test") as daemon:
        for name, status in [("Desk.test:80", 200), ("other.test", 403)]:
            assert daemon.request("GET", "/healthz", headers={"Host": name}).status == status

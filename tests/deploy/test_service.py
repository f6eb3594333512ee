"""The package's units under a real systemd, which has a user namespace and a cgroup of its own."""

import os
import subprocess
from pathlib import Path

import pytest
from runc import FIRST_ID, SERVICE, Container, mount, settings
from test_container import do_the_main_job, shell

from harness import until

CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "DAC_READ_SEARCH", "FOWNER", "KILL", "SETUID", "SETGID",
                "SETPCAP", "SYS_ADMIN", "SYS_CHROOT", "SYS_PTRACE", "SYS_RESOURCE", "NET_ADMIN"]


def hand_over_cgroup(pid):
    place = Path(f"/proc/{pid}/cgroup").read_text().split("0::")[1].strip()
    assert "mayfly-container-" in place
    top = subprocess.check_output(["findmnt", "-nft", "cgroup2", "-o", "TARGET"], text=True)
    for name in ("", "cgroup.procs", "cgroup.subtree_control", "cgroup.threads"):
        os.chown(f"{top.strip()}{place}/{name}", FIRST_ID, FIRST_ID)


@pytest.fixture
def machine():
    config = settings({**SERVICE, "user": "0:0", "cap_add": CAPABILITIES, "read_only": False,
                       "tmpfs": ["/tmp", "/run"]})
    del config["linux"]["seccomp"]
    config["mounts"] = [mount("/sys/fs/cgroup", "cgroup2", "rw") if row["type"] == "cgroup" else row
                        for row in config["mounts"]]
    config["process"]["args"] = ["/lib/systemd/systemd", "--unit=mayfly.service"]
    config["process"]["env"].append("container=runc")
    with Container(config, layers=("tools", "image"), shifted=True) as container:
        container.create()
        hand_over_cgroup(container.pid)
        subprocess.run([*container.runc, "start", container.name], check=True)
        try:
            container.await_daemon()
            yield container
        finally:
            print(container.run("journalctl", "--no-pager", "-u", "mayfly*").stdout)


def test_the_hardened_service_does_the_main_job(machine):
    pid = machine.output("systemctl", "show", "--value", "-p", "MainPID", "mayfly").strip()
    status = machine.output("cat", f"/proc/{pid}/status")
    assert "CapBnd:\t0000000000000000" in status and "Seccomp:\t2" in status
    assert "\nUid:\t0\t" not in status
    assert do_the_main_job(machine)["pause"] == "freezer"


def test_sessions_outlast_a_restart_and_end_with_their_own_unit(machine):
    session = machine.open(grants=["exec"])
    shell(session, "echo before > note")
    machine.output("systemctl", "restart", "mayfly")
    machine.await_daemon()
    assert shell(session, "cat note") == "before\n"
    for step in ("/pause", "/resume"):
        session.request("POST", step, {}, role="owner").ok()
    assert session.screenshot().size == (1280, 800)
    with machine.open() as later:
        assert later.status()["enforced"]["pause"] == "freezer"

    machine.output("systemctl", "stop", "mayfly-sessions")
    until((machine.state / f"receipts/{session.id}.json").exists)
    assert machine.run("systemctl", "is-active", "mayfly").stdout == "inactive\n"


def test_the_package_restarts_the_daemon_on_an_upgrade_and_ends_sessions_on_removal(machine):
    session = machine.open()
    main_pid = ["systemctl", "show", "--value", "-p", "MainPID", "mayfly"]
    before = machine.output(*main_pid)
    machine.output("/var/lib/dpkg/info/mayfly.postinst", "configure", "0.0.1")
    machine.await_daemon()
    assert machine.output(*main_pid) != before
    assert session.screenshot().size == (1280, 800)
    machine.output("/var/lib/dpkg/info/mayfly.prerm", "remove")
    until((machine.state / f"receipts/{session.id}.json").exists)

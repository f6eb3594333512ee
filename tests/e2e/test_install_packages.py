"""deploy/install-packages, on the real package database, with stand-ins for sudo and apt-get."""

import os
import subprocess

import pytest

from harness import ROOT


@pytest.fixture
def install(tmp_path):
    def run(names, uid):
        log = tmp_path / "log"
        log.touch()
        for name, script in {"id": f"echo {uid}", "apt-get": f'echo "apt-get $*" >>{log}',
                             "sudo": f'echo sudo >>{log}; exec "$@"'}.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        (tmp_path / "list").write_text("# a comment\n\n" + "\n".join(names))
        subprocess.run([ROOT / "deploy/install-packages", tmp_path / "list"], check=True,
                       env={**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"})
        return log.read_text().splitlines()
    return run


def test_nothing_runs_when_all_is_installed_or_provided(install):
    assert install(["bash", "awk"], uid=1000) == []


@pytest.mark.parametrize("uid", [0, 1000])
def test_only_the_missing_are_installed_and_only_a_user_needs_sudo(install, uid):
    calls = install(["bash", "mayfly-absent"], uid)
    assert calls[-1].endswith("install -y --no-install-recommends mayfly-absent")
    assert ("sudo" in calls) == (uid != 0)

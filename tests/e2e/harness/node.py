"""Runs JavaScript with the packages of the top package.json."""

import fcntl
import subprocess

from . import ROOT


def install_packages():
    wanted, installed = ROOT / "package-lock.json", ROOT / "node_modules/.package-lock.json"
    with open(wanted) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists() or installed.stat().st_mtime < wanted.stat().st_mtime:
            subprocess.run(["npm", "ci", "--ignore-scripts", "--loglevel", "error"],
                           cwd=ROOT, check=True)


def run_node(script, *args):
    """What the ES module `script` prints. Its arguments start at process.argv[1]."""
    install_packages()
    done = subprocess.run(["node", "--input-type=module", "--eval", script, "--", *args],
                          cwd=ROOT, capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stderr
    return done.stdout

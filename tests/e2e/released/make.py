"""Uses a release as its users do, and keeps what it wrote for test_released.py.

    sudo MAYFLY_BUILD=/its/build PYTHONPATH=tests/e2e python3 tests/e2e/released/make.py VERSION

Every key and token in a release's folder was made here and guards nothing.
"""

import json
import lzma
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import host, until
from harness.cli import Cli
from harness.daemon import Daemon, Session
from harness.internet import Namespace
from harness.site import Site

PAGE = """<title>Shop</title><script>
document.cookie = 'login=for-now';
localStorage.cart = 'plums'; sessionStorage.step = 'two';
</script><body style="height:100vh;background:#00f" onclick="this.style.background='#f00'">"""
FILES = """printf 'h\\303\\251llo' > note; chmod 640 note; touch -d @1000000000 note; ln note twin
ln -s note link; mkfifo pipe; rmdir Downloads; echo kept > /tmp/scratch
printf end | dd of=sparse bs=1M seek=9 status=none
python3 -c 'import os; os.setxattr("note", "user.colour", b"plum")'"""
SPEC = {
    "url": "http://localhost:3000/",
    "screen": {"width": 640, "height": 480},
    "locale": "de-DE",
    "timezone": "Europe/Berlin",
    "labels": {"task": "refund"},
    "ttl_s": 600,
    "idle_s": 300,
    "max_actions": 50,
    "disk_mb": 256,
    "record_mb": 64,
    "log_text": True,
    "grants": ["exec", "files"],
    "network": {"allow": ["localhost:3001"], "deny": ["localhost:3002"]},
    "approve": [{"method": "POST", "host": "localhost:3000", "path": "/pay*"}],
    "secrets": [{"name": "pw", "env": "SHOP_PASSWORD", "host": "localhost:3000",
                 "method": "POST", "path": "/login", "field": "password"}],
}
LAUNCHER = {"name": "acme", "max_sessions": 2, "ceiling": {"app": True, "grants": ["files"]}}
XTERM = {"app": ["xterm"], "screen": {"width": 320, "height": 240}}


def use(out, cli, daemon):
    subprocess.run(["age-keygen", "-o", out / "identity.txt"], check=True)
    recipient = subprocess.check_output(["age-keygen", "-y", out / "identity.txt"], text=True)
    keep = {"recipients": [recipient.strip()]}
    seal = "--recipient", recipient.strip()

    (out / "spec.json").write_text(json.dumps(SPEC, indent=2) + "\n")
    shop = Session(daemon, cli.json("open", "--spec", out / "spec.json", *seal))
    cli.ok("click", "300", "300", "--shot", "shot.png")
    cli.ok("exec", "sh", "-ec", FILES)
    cli.ok("save", "browser.age", *seal)
    # Sealed, a browser's profile takes megabytes. The test seals it again.
    stream = subprocess.check_output(
        ["age", "-d", "-i", out / "identity.txt", cli.folder / "browser.age"])
    (out / "browser.stream.xz").write_bytes(lzma.compress(stream, preset=9))
    (out / "receipt.json").write_text(cli.ok("close", "--json"))

    with daemon.open(**XTERM, grants=["exec"]):
        cli.ok("exec", "sh", "-ec", FILES)
        cli.ok("save", out / "files.age", *seal)

    token = daemon.request("POST", "/v1/tokens", LAUNCHER).ok().json["token"]
    with Session(daemon, daemon.request("POST", "/v1/sessions", XTERM, token).ok().json) as tenants:
        pass

    crashed = daemon.open(**XTERM, keep=keep)
    until(lambda: '"open"' in cli.run(
        "replay", daemon.state / f"records/{crashed.id}.tar", "--log", "--json",
        "--identity", out / "identity.txt").stdout)
    tree = host.tree_of(crashed)
    daemon.process.terminate()
    daemon.process.wait()
    os.kill(tree[0].pid, signal.SIGKILL)
    until(lambda: not host.still_running(tree))
    shutil.copytree(daemon.state, out / "state", ignore=shutil.ignore_patterns("*.sock"))

    facts = {"shop": shop.id, "tenants": tenants.id, "crashed": crashed.id,
             "watch_token": shop.tokens["watch"], "launcher_token": token}
    (out / "facts.json").write_text(json.dumps(facts, indent=2) + "\n")


def make(out):
    out.mkdir()
    with Daemon() as daemon, Site({"/": PAGE}, address=("127.0.0.1", 3000)):
        with tempfile.TemporaryDirectory() as folder:
            cli = Cli(Path(folder), MAYFLY_STATE_DIR=daemon.state, SHOP_PASSWORD="swordfish")
            use(out, cli, daemon)


if __name__ == "__main__":
    network = Namespace()  # where port 3000 is free
    network.ip("link set lo up")
    network.run(make, Path(__file__).resolve().parent / sys.argv[1])

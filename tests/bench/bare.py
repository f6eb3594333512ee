"""The baseline desktop: Xvfb and Chromium on a tmpfs, with nothing of Mayfly round them.

The browser has Mayfly's flags and policies and its own sandbox, so a ratio measures Mayfly and not
its choice of settings. An untuned one has only the flags that a browser on Xvfb needs.
"""

import base64
import contextlib
import functools
import json
import mmap
import os
import signal
import socket
import struct
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from figures import Size
from harness import ROOT
from harness.vault import mount
from pages import BEACON, SPOT, clicks_shown

NOBODY = 65534
DATA = ROOT / "guest-agent/data"
SETTINGS = json.loads((DATA / "chromium.json").read_text())
TUNED = [flag for flag in SETTINGS["flags"] if flag != "--no-startup-window"]
TUNED += ["--disable-features=" + ",".join(SETTINGS["disabled_features"])]
UNTUNED = "--no-first-run --disable-gpu --password-store=basic --disable-background-networking"
QUIET: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@functools.cache
def prepare_host() -> None:
    """In the run's private mount namespace."""
    sockets = Path("/tmp/.X11-unix")
    sockets.mkdir(mode=0o1777, exist_ok=True)
    mount("tmpfs", sockets, "mode=1777")
    mount("tmpfs", Path("/etc/chromium"), "mode=755")
    policies = Path("/etc/chromium/policies/managed")
    policies.mkdir(parents=True)
    (policies / "bench.json").write_text(json.dumps(SETTINGS["policies"]))


class Bare:
    """Returns once `url` is painted. Input needs a window manager, which a start can do without."""

    def __init__(self, url: str, size: Size, managed: bool = True, tuned: bool = True) -> None:
        prepare_host()
        self.clicks = 0
        self.stack = contextlib.ExitStack()
        self.home = Path(self.stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")))
        os.chown(self.home, NOBODY, NOBODY)
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "LANG": "C.UTF-8"}
        self.env |= {f"DBUS_{bus}_BUS_ADDRESS": "disabled:" for bus in ("SESSION", "SYSTEM")}
        try:
            self.start_display(size)
            if managed:
                self.start("openbox", "--sm-disable", "--config-file", DATA / "openbox.xml")
            self.start_browser(url, size, TUNED if tuned else UNTUNED.split())
            self.await_paint()
        except BaseException:
            self.stack.close()
            raise

    def start(self, *argv: str | Path, **options: Any) -> None:
        process = subprocess.Popen(argv, env=self.env, start_new_session=True, **QUIET, **options)
        self.stack.callback(process.wait)
        self.stack.callback(os.killpg, process.pid, signal.SIGKILL)

    def start_display(self, size: Size) -> None:
        ours, theirs = os.pipe()
        options = f"-displayfd {theirs} -screen 0 {size[0]}x{size[1]}x24 -dpi 96 -noreset -s 0"
        options += " -nolisten tcp -extension Composite -extension GLX"
        self.start("Xvfb", *options.split(), "-fbdir", self.home, pass_fds=[theirs])
        os.close(theirs)
        with open(ours) as announcement:
            self.env["DISPLAY"] = ":" + announcement.readline().strip()
        with open(self.home / "Xvfb_screen0", "rb") as file:
            self.screen = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        header = struct.unpack_from(">25I", self.screen)  # of an XWD file
        self.beacon_at = header[0] + 12 * header[19] + BEACON[1] * header[12] + BEACON[0] * 4

    def start_browser(self, url: str, size: Size, settings: list[str]) -> None:
        flags = [*settings, f"--user-data-dir={self.home}/profile", "--remote-debugging-pipe"]
        flags += ["--window-position=0,0", f"--window-size={size[0]},{size[1]}"]
        ours, theirs = socket.socketpair()
        self.devtools, self.unread = self.stack.enter_context(ours), bytearray()
        self.page: str | None = None
        wrapper = "sh", "-c", 'exec "$@" 3<&0 4<&0 </dev/null', "sh"
        with theirs:
            command = *wrapper, "/usr/lib/chromium/chromium", *flags, url
            self.start(*command, stdin=theirs, user=NOBODY, group=NOBODY, cwd="/")

    def await_paint(self) -> None:
        """Until the screen shows every click so far."""
        deadline = time.monotonic() + 60
        while (
            clicks_shown(tuple(self.screen[self.beacon_at + i] for i in (2, 1, 0))) != self.clicks
        ):
            assert time.monotonic() < deadline, f"the bare desktop never showed click {self.clicks}"
            time.sleep(0.002)

    def ask(self, method: str, **params: object) -> Any:
        """Of the page, once there is one."""
        command = {"id": 1, "method": method, "params": params}
        command |= {"sessionId": self.page} if self.page else {}
        self.devtools.sendall(json.dumps(command).encode() + b"\0")
        while True:
            while not self.unread.endswith(b"\0"):
                chunk = self.devtools.recv(1 << 20)
                assert chunk, "the bare browser has ended"
                self.unread += chunk
            text, _, self.unread = self.unread.partition(b"\0")
            if "id" in (message := json.loads(text)):
                return message["result"]

    def attach(self) -> None:
        targets = self.ask("Target.getTargets")["targetInfos"]
        page = next(each["targetId"] for each in targets if each["type"] == "page")
        self.page = self.ask("Target.attachToTarget", targetId=page, flatten=True)["sessionId"]

    def run(self, *argv: object) -> bytes:
        return subprocess.run(
            list(map(str, argv)), env=self.env, check=True, stdout=subprocess.PIPE
        ).stdout

    def click(self, *options: object, at: tuple[int, int] | None = SPOT) -> None:
        self.run("xdotool", *(("mousemove", *at) if at else ()), "click", *options, 1)
        self.clicks += 1

    def scrot(self) -> bytes:
        self.run("scrot", "--overwrite", self.home / "shot.png")
        return (self.home / "shot.png").read_bytes()

    def x11grab(self) -> bytes:
        grab = f"-f x11grab -draw_mouse 0 -probesize 32 -i {self.env['DISPLAY']} -frames:v 1"
        return self.run(*f"ffmpeg -v error -nostdin {grab} -c:v png -f image2pipe -".split())

    def capture(self) -> bytes:
        return base64.b64decode(self.ask("Page.captureScreenshot", optimizeForSpeed=True)["data"])

    def __enter__(self) -> "Bare":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stack.close()

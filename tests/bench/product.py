"""Mayfly as its users reach it: over one HTTP connection, with encryption and recording on."""

import base64
import contextlib
import io
import json
import math
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from figures import SMALL, Samples, Size, take_turns
from harness import host, until
from harness.daemon import Daemon, Session
from pages import SPOT, Pages

Json = dict[str, Any]


class Desktop:
    """One session. With `parent`, a fork of that one."""

    def __init__(self, daemon: Daemon, spec: Json, parent: "Desktop | None" = None) -> None:
        self.connection = daemon.connect()
        self.headers = {"Authorization": f"Bearer {daemon.token}"}
        self.path: str = parent.path + "/fork" if parent else "/v1/sessions"
        self.session = Session(daemon, json.loads(self.request("POST", "", spec)))
        self.path = self.session.path
        self.opened_at = time.monotonic()
        self.clicks = 0
        self.closed = False

    def request(self, method: str, path: str, body: Json | None = None) -> bytes:
        data = None if body is None else json.dumps(body).encode()
        self.connection.request(method, self.path + path, data, self.headers)
        response = self.connection.getresponse()
        content: bytes = response.read()
        assert response.status < 300, content
        return content

    def act(self, action: Json, **options: object) -> Json:
        reply: Json = json.loads(self.request("POST", "/actions", {"actions": [action], **options}))
        assert reply["results"][0]["ok"], reply
        return reply

    def click(self, at: tuple[int, int] = SPOT, **options: object) -> Json:
        self.clicks += 1
        return self.act({"type": "click", "x": at[0], "y": at[1]}, **options)

    def step(self, at: tuple[int, int]) -> bytes:
        return base64.b64decode(self.click(at, screenshot=True)["screenshot"]["data"])

    def screenshot(self) -> bytes:
        return self.request("GET", "/screenshot")

    def own_processes(self) -> list[Any]:
        return [p for p in host.tree_of(self.session) if p.name.startswith(("mayfly", "guest-"))]

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self.request("DELETE", "")
            self.connection.close()

    def __enter__(self) -> "Desktop":
        return self

    def __exit__(self, *exception: object) -> None:
        self.connection.close()  # the daemon may have, after a minute's silence
        self.close()


@dataclass
class Bench:
    """What every row gets."""

    daemon: Daemon
    pages: Pages
    quick: bool = False
    elder: Desktop | None = None  # opened as the run began, and left alone

    def many(self, count: int) -> int:
        return math.ceil(count / 5) if self.quick else count

    def take_turns(self, *contestants: tuple[int, Callable[[], float]]) -> list[Samples]:
        return take_turns(*((self.many(count), turn) for count, turn in contestants))

    def url(self, page: str) -> str:
        return f"{self.pages.url}/{page}"

    def open(self, page: str, size: Size = SMALL, **spec: object) -> Desktop:
        screen = {"width": size[0], "height": size[1]}
        return Desktop(self.daemon, {"url": self.url(page), "screen": screen, **spec})


@contextlib.contextmanager
def serve(*flags: str) -> Iterator[Daemon]:
    daemon = Daemon(*flags)
    try:
        yield daemon
    finally:
        with contextlib.redirect_stdout(io.StringIO()):  # its log
            daemon.stop()


def await_pool(daemon: Daemon, desktops_so_far: int) -> None:
    until(lambda: daemon.log.read_text().count(" is ready ") >= desktops_so_far, timeout=100)


def scheduled(processes: list[Any]) -> tuple[float, int]:
    """Their threads' processor time in ms, and how often those were put on a processor."""
    ns = turns = 0
    for process in processes:
        for thread in os.listdir(f"/proc/{process.pid}/task"):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                used = Path(f"/proc/{process.pid}/task/{thread}/schedstat").read_text().split()
                ns, turns = ns + int(used[0]), turns + int(used[2])
    return ns / 1e6, turns


def pss_mib(processes: list[Any]) -> float:
    rollups = (Path(f"/proc/{p.pid}/smaps_rollup").read_text() for p in processes)
    return sum(int(text.partition("Pss:")[2].split()[0]) for text in rollups) / 1024

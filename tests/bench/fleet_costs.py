"""What a desktop and a relay cost in processor time and memory, which other load hardly changes.

As root: PYTHONPATH=tests/e2e /usr/bin/python3 tests/bench/fleet_costs.py
"""

import json
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.daemon import Reply
from harness.fleet import Fleet, Host
from harness.host import processes
from pages import SPOT, Pages

DESKTOPS = 4
STEP = {"actions": [{"type": "click", "x": SPOT[0], "y": SPOT[1]}], "screenshot": True}


def tree(host: Host) -> list[int]:
    everything, pids = processes(), [host.pid]
    for pid in pids:
        pids += [each.pid for each in everything if each.parent == pid]
    return pids


def read(pid: int, name: str) -> str:
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except OSError:
        return ""


def cpu_ms(pids: list[int]) -> float:
    """With that of the children that have ended."""
    fields = (read(pid, "stat").rpartition(")")[2].split()[11:15] for pid in pids)
    return sum(int(ticks) for each in fields for ticks in each) * 1000 / os.sysconf("SC_CLK_TCK")


def private_mib(host: Host) -> float:
    """Mapped files are left out: a host has one copy of them."""
    text = "".join(read(pid, "smaps_rollup") for pid in tree(host))
    return sum(map(int, re.findall(r"Pss_(?:Anon|Shmem): +(\d+)", text))) / 1024


def cost(what: str, pids: Callable[[], list[int]], count: int, work: Callable[[], Any]) -> None:
    before = cpu_ms(pids())
    for _ in range(count):
        work()
    print(f"COST {what}: {(cpu_ms(pids()) - before) / count:.2f} ms", flush=True)


def caller(host: Host) -> Callable[..., Reply]:
    """Requests over one connection, as an SDK makes them."""
    connection = host.connect()

    def call(method: str, path: str, body: Any = None) -> Reply:
        headers = {"Authorization": f"Bearer {host.token}"}
        connection.request(method, path, body and json.dumps(body), headers)
        return Reply(connection.getresponse()).ok()

    return call


def measure(front: Host, owner: Host, site: Pages) -> None:
    def whole() -> list[int]:
        return tree(owner)

    def relay() -> list[int]:
        return [front.pid]

    for page in "text", "busy":
        sessions: list[Any] = []
        empty = private_mib(owner)
        spec = {"url": f"{site.url}/{page}"}
        cost(f"{page}, open", whole, DESKTOPS, lambda: sessions.append(owner.open(**spec)))
        time.sleep(10)  # the browsers finish starting
        cost(f"{page}, 10 s of {DESKTOPS} left alone", whole, 1, lambda: time.sleep(10))
        print(f"COST {page}, memory: {(private_mib(owner) - empty) / DESKTOPS:.0f} MiB")
        for session in sessions[1:]:
            session.close()
        call, path = caller(front), sessions[0].path
        cost(f"{page}, step", whole, 15, lambda: call("POST", path + "/actions", STEP))
        if page == "text":
            print(f"COST a step's reply: {len(call('POST', path + '/actions', STEP).body)} bytes")
            cost("relaying a screenshot", relay, 200, lambda: call("GET", path + "/screenshot"))
            cost("relaying a status", relay, 200, lambda: call("GET", path))
            query = "/v1/sessions?label=none"
            cost("asking two peers", relay, 200, lambda: call("GET", query))
        sessions[0].close()


if __name__ == "__main__":
    with Fleet(3) as fleet, fleet.hosts[1].network.run(Pages) as pages:
        measure(fleet.hosts[0], fleet.hosts[1], pages)

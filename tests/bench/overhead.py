"""The rows about what Mayfly costs: when idle, in recording, and in a crowd."""

import contextlib
import ctypes
import os
import time
from collections.abc import Iterator

from driving import Stepper, let_start_end
from figures import LARGE, SMALL, Figure, Samples, Target
from harness.vault import checked, libc
from product import Bench, pss_mib, scheduled

REST_S = 5  # by then the recorder has given back its encoder
WINDOW_S = 5
CHORES_S = 310  # a new browser writes to its profile, and keeps a connection, for this long
LONG_WINDOW_S = 30
CROWD = 50
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207


def idle(bench: Bench) -> Iterator[Figure]:
    """Memory and wake-ups of Mayfly's own processes in an idle session"""
    for size in SMALL, LARGE:
        with bench.open("text", size) as ours:
            own = ours.own_processes()
            time.sleep(REST_S)
            before = {p.name: scheduled([p])[1] for p in own}
            time.sleep(WINDOW_S)
            woken = {p.name: scheduled([p])[1] - before[p.name] for p in own}
            memory = pss_mib(own)
        work = "Own processes of one idle session"
        yield Figure(work, [memory], target=Target("limit", 40), unit="MiB PSS", size=size)
        unit = f"wake-ups in {WINDOW_S} s"
        yield Figure(work, [sum(woken.values())], target=Target("limit", 0), unit=unit, size=size)
        others = sum(woken.values()) - woken["mayfly-vault"]
        yield Figure(work, [others], unit="of them outside the vault", size=size)


def rested(bench: Bench) -> Iterator[Figure]:
    """Wake-ups once the browser has done its chores. It waits until the run is 5 minutes old"""
    assert bench.elder
    own = bench.elder.own_processes()
    time.sleep(max(0, bench.elder.opened_at + CHORES_S - time.monotonic()))
    before = scheduled(own)[1]
    time.sleep(LONG_WINDOW_S)
    work = "Own processes of one idle session, after 5 minutes"
    unit = f"wake-ups in {LONG_WINDOW_S} s"
    yield Figure(work, [scheduled(own)[1] - before], target=Target("limit", 0), unit=unit)
    yield Figure(work, [pss_mib(own)], target=Target("limit", 40), unit="MiB PSS")


@contextlib.contextmanager
def held(pid: int) -> Iterator[None]:
    """Stops its main thread as a debugger does. The keeper would undo a stop signal."""
    nothing = ctypes.c_void_p()
    checked(libc.ptrace(PTRACE_SEIZE, pid, nothing, nothing))
    checked(libc.ptrace(PTRACE_INTERRUPT, pid, nothing, nothing))
    os.waitpid(pid, 0)
    try:
        yield
    finally:
        checked(libc.ptrace(PTRACE_DETACH, pid, nothing, nothing))


def recording(bench: Bench) -> Iterator[Figure]:
    """A step, beside the same step while the recorder is stopped"""
    for size, rounds in (SMALL, 6), (LARGE, 3):
        recorded: Samples = []
        unrecorded: Samples = []
        used: Samples = []
        with bench.open("text", size) as ours:
            own, stepper = ours.own_processes(), Stepper(ours)
            recorders = [p for p in own if p.name in ("mayfly-viewer", "mayfly-record")]
            viewer = next(p.pid for p in own if p.name == "mayfly-viewer")
            let_start_end()
            for _ in range(bench.many(rounds)):
                stepper()  # in which the viewer catches up
                before = scheduled(recorders)[0]
                recorded += [stepper() for _ in range(4)]
                used.append((scheduled(recorders)[0] - before) / 4)
                # No setting turns recording off, but no step waits for the viewer.
                with held(viewer):
                    unrecorded += [stepper() for _ in range(4)]
        work = "A step with recording"
        yield Figure(work, recorded, "without", unrecorded, Target("within", 1.1), size=size)
        yield Figure(work, used, unit="ms of processor time to record", size=size)


def crowd(bench: Bench) -> Iterator[Figure]:
    """A step beside 50 idle sessions, and alone before and after. It needs about 12 GB"""
    with bench.open("text") as ours:
        stepper = Stepper(ours)
        let_start_end()
        alone = [stepper() for _ in range(bench.many(15))]
        with contextlib.ExitStack() as stack:
            others = [stack.enter_context(bench.open("text")) for _ in range(bench.many(CROWD))]
            ours.connection.close()
            time.sleep(REST_S)
            crowded = [stepper() for _ in range(bench.many(30))]
            memory = [pss_mib(other.own_processes()) for other in others[::5]]
        alone += [stepper() for _ in range(bench.many(15))]
    yield Figure(
        f"A step beside {len(others)} idle sessions", crowded, "alone", alone, Target("within", 1.5)
    )
    yield Figure(
        f"Own processes of each of those {len(others)}",
        memory,
        target=Target("limit", 40),
        unit="MiB PSS",
    )

"""The rows about driving one desktop: screenshots, steps, clicks, typing and the live view."""

import itertools
import random
import socket
import time
from collections.abc import Callable, Iterator
from functools import partial

from bare import Bare
from figures import LARGE, SMALL, Figure, Size, Stopwatch, Target, timed
from harness import until
from harness.vnc import Vnc
from pages import BEACON, SPOT, clicks_in, clicks_shown, prose
from product import Bench, Desktop

PAGES = {"text": "text page", "photo": "photo", "busy": "busy app"}
REPAINT_S = 0.12  # a baseline has no signal that the browser has come to rest
QUIET_S = 0.08  # the default of settle.quiet_ms


def spots() -> Iterator[tuple[int, int]]:
    """An agent seldom clicks where the pointer already is."""
    return itertools.cycle([SPOT, (SPOT[0] + 90, SPOT[1] - 70)])


def let_start_end() -> None:
    """A new browser does chores for a moment after its first paint."""
    time.sleep(0.5)


def png_of_page(bench: Bench, page: str, size: Size, rounds: int) -> Iterator[Figure]:
    sizes: dict[str, list[float]] = {}

    def shoot(side: Bare | Desktop, take: Callable[[], bytes]) -> float:
        """Ours does not settle, which would encode the picture ahead of the request."""
        while True:
            if isinstance(side, Bare):
                side.click("--delay", 0)
                side.await_paint()
            else:
                side.click()
            time.sleep(REPAINT_S)
            with Stopwatch() as watch:
                png = take()
            if clicks_in(png) == side.clicks:
                sizes.setdefault(take.__name__, []).append(len(png) / 1000)
                return watch.ms
            assert side.clicks < 10 * rounds, f"{take.__name__} keeps showing an old picture"
            time.sleep(1)

    with bench.open(page, size) as ours, Bare(bench.url(page), size) as bare:
        bare.attach()
        let_start_end()
        mayfly, scrot, devtools, ffmpeg = bench.take_turns(
            (rounds, partial(shoot, ours, ours.screenshot)),
            (rounds // 2, partial(shoot, bare, bare.scrot)),
            (rounds // 3, partial(shoot, bare, bare.capture)),
            (rounds // 3, partial(shoot, bare, bare.x11grab)),
        )
    figure = partial(Figure, f"PNG of a changed {PAGES[page]}", size=size)
    held = page == "text"
    yield figure(mayfly, "scrot", scrot, Target("faster", 12) if held else None)
    yield figure(mayfly, "DevTools", devtools, Target("faster", 1) if held else None)
    yield figure(mayfly, "ffmpeg", ffmpeg, Target("faster", 1) if held else None)
    limit = Target("within", 1.4) if held else None
    yield figure(sizes["screenshot"], "scrot", sizes["scrot"], limit, "kB")


def png(bench: Bench) -> Iterator[Figure]:
    """A PNG of a changed page, beside scrot, DevTools and ffmpeg"""
    for size, page in itertools.product((SMALL, LARGE), PAGES):
        yield from png_of_page(bench, page, size, 24 if (size, page) == (SMALL, "text") else 6)


def unchanged(bench: Bench) -> Iterator[Figure]:
    """A screenshot of a screen that has not changed"""
    for size in SMALL, LARGE:
        with bench.open("text", size) as ours, Bare(bench.url("text"), size) as bare:
            let_start_end()
            assert clicks_in(ours.screenshot()) == 0
            mayfly, scrot = bench.take_turns(
                (200, partial(timed, ours.screenshot)), (10, partial(timed, bare.scrot))
            )
        yield Figure("Unchanged screen", mayfly, "scrot", scrot, Target("faster", 50), size=size)


class Stepper:
    """Each call is one step, timed. `stale` counts the pictures that miss the step's click."""

    def __init__(self, side: Bare | Desktop, sleep_s: float = 0) -> None:
        self.side, self.sleep_s, self.spots, self.stale = side, sleep_s, spots(), 0

    def __call__(self) -> float:
        with Stopwatch() as watch:
            if isinstance(self.side, Desktop):
                png = self.side.step(next(self.spots))
            else:
                self.side.click(at=next(self.spots))
                time.sleep(self.sleep_s)
                png = self.side.scrot()
        self.stale += clicks_in(png) != self.side.clicks
        if isinstance(self.side, Bare):
            self.side.await_paint()
        return watch.ms


def step_floor(bare: Bare, at: tuple[int, int]) -> float:
    """The least that a settled step can take: the page's repaint, and the quiet after it."""
    bare.click("--delay", 0, at=at)
    with Stopwatch() as watch:
        bare.await_paint()
        time.sleep(QUIET_S)
    return watch.ms


def steps_on_page(bench: Bench, page: str, size: Size, count: int) -> Iterator[Figure]:
    with bench.open(page, size) as ours, Bare(bench.url(page), size) as bare:
        let_start_end()
        stepper, places = Stepper(ours), spots()
        mayfly, reference, sleepless, floor = bench.take_turns(
            (count, stepper),
            (1 + count // 100, Stepper(bare, 2)),
            (4 + count // 20, Stepper(bare)),
            (24, lambda: step_floor(bare, next(places))),
        )
    figure = partial(Figure, f"Click to settled screenshot, {PAGES[page]}", size=size)
    yield figure(mayfly, "reference loop", reference, Target("faster", 15))
    yield figure(mayfly, "loop with no sleep", sleepless)
    yield figure(mayfly, "floor", floor)
    yield figure([stepper.stale], target=Target("limit", 0), unit=f"stale of {len(mayfly)}")


def step(bench: Bench) -> Iterator[Figure]:
    """From a click to its settled screenshot, beside the reference loop"""
    for size, page in itertools.product((SMALL, LARGE), PAGES):
        yield from steps_on_page(bench, page, size, 200 if (size, page) == (SMALL, "text") else 24)


def click_at_size(bench: Bench, size: Size) -> Iterator[Figure]:
    def paced(action: Callable[[], object]) -> float:
        """So that each click is timed alone, at any phase of the browser's frames."""
        time.sleep(random.uniform(0.02, 0.037))
        return timed(action)

    with bench.open("quiet", size) as ours, Bare(bench.url("quiet"), size) as bare:
        let_start_end()
        ours.click()
        bare.click()
        here = bench.take_turns(
            (50, partial(paced, ours.click)),
            (50, partial(paced, partial(ours.click, confirm=False))),
            (5, partial(paced, partial(bare.click, at=None))),
        )
        ours_next, bare_next = spots(), spots()
        moved = bench.take_turns(
            (25, partial(paced, lambda: ours.click(next(ours_next)))),
            (5, partial(paced, lambda: bare.click(at=next(bare_next)))),
        )
        until(lambda: clicks_in(ours.screenshot()) == ours.clicks)
        bare.await_paint()
    for work, samples in zip(("Click alone", "Click alone, with `confirm` false"), here):
        yield Figure(work, samples, "xdotool", here[2], Target("faster", 30), size=size)
    yield Figure("Move and click", moved[0], "xdotool", moved[1], size=size)


def click(bench: Bench) -> Iterator[Figure]:
    """A click alone, beside xdotool's"""
    for size in SMALL, LARGE:
        yield from click_at_size(bench, size)


def typing(bench: Bench) -> Iterator[Figure]:
    """1,000 characters, until the page has them all"""
    text = prose(0, 300)[:1000]

    def type_with(send: Callable[[], object]) -> float:
        bench.pages.typed.clear()
        with Stopwatch() as watch:
            send()
            assert bench.pages.typed.wait(60), "characters were lost"
        assert bench.pages.text == text
        return watch.ms

    for size, rounds in (SMALL, 4), (LARGE, 2):
        with bench.open("form", size) as ours, Bare(bench.url("form"), size) as bare:
            bare.click()
            let_start_end()
            mayfly, default, hurried = bench.take_turns(
                (rounds, partial(type_with, partial(ours.act, {"type": "type", "text": text}))),
                (1, partial(type_with, partial(bare.run, "xdotool", "type", text))),
                (2, partial(type_with, partial(bare.run, "xdotool", "type", "--delay", 0, text))),
            )
        figure = partial(Figure, "1,000 characters, exact", mayfly, size=size)
        yield figure("xdotool", default, Target("faster", 5))
        yield figure("xdotool with no delay", hurried)


def start_x11vnc(bare: Bare, *options: str) -> Vnc:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    bare.start("x11vnc", "-localhost", "-nopw", "-rfbport", str(address[1]), *options)
    stream = socket.socket()
    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    until(lambda: stream.connect_ex(address) == 0)
    return Vnc(stream, extended_clipboard=False)


def press_to_pixels(vnc: Vnc) -> float:
    before = clicks_shown(vnc.image.getpixel(BEACON))
    assert before is not None
    time.sleep(random.uniform(0.05, 0.067))
    with Stopwatch() as watch:
        vnc.pointer(*SPOT, 1)
        while clicks_shown(vnc.image.getpixel(BEACON)) != before + 1:
            vnc.update()
    vnc.pointer(*SPOT, 0)
    return watch.ms


def viewer(bench: Bench) -> Iterator[Figure]:
    """From a press in a VNC client to its pixels there, beside x11vnc"""
    tunings = {"x11vnc": "", "x11vnc, tuned": "-wait 1 -defer 1 -nonap -nowireframe -noscr"}
    for size, (name, options) in itertools.product((SMALL, LARGE), tunings.items()):
        with bench.open("quiet", size) as ours, Bare(bench.url("quiet"), size) as bare:
            ours.session.request("POST", "/takeover", role="review").ok()
            with Vnc.open(ours.session, "review") as one, start_x11vnc(
                bare, *options.split()
            ) as two:
                for vnc in one, two:
                    vnc.pointer(*SPOT)
                    vnc.frame()
                let_start_end()
                mayfly, theirs = bench.take_turns(
                    *((40, partial(press_to_pixels, v)) for v in (one, two))
                )
        target = Target("faster", 1)
        yield Figure("Input to pixels in the viewer", mayfly, name, theirs, target, size=size)

"""Screenshots, the live view and the recording, through the public API and real Chromium."""

import base64
import ctypes
import io
import itertools
import os
import random
import socket
import time

import pytest
from PIL import Image, ImageChops, ImageStat

from harness import until
from harness.site import Site
from harness.video import Video, distance
from harness.vnc import Vnc

NOISE = Image.frombytes("RGB", (333, 211), random.Random(1).randbytes(333 * 211 * 3))
CLICK = {"type": "click", "x": 420, "y": 310}
BLUE = (0, 0, 255)
PIDFD_GETFD = 438

PAGES = {
    "/noise": "<body style='margin:0;background:#00f'><img src=/noise.png>",
    "/shades": """<body style='margin:0;height:100vh;background:#00f'><script>
        let clicks = 0;
        onclick = () => document.body.style.background = `rgb(${++clicks * 20},0,0)`;
        </script>""",
    "/form": "<body style='font:12px sans-serif'><input autofocus>"
             + "<p>Invoice 7919 of 3 May: 1,380.65 is due; see the terms overleaf. " * 30,
    "/flashing": """<style>@keyframes flash { to { background: #f00 } }</style>
        <body style='background:#00f;animation:flash 1s linear infinite'>""",
    "/glyphs": "<body style='margin:0;background:#00f'>" + "".join(
        f"<div style='float:left;width:80px;font:40px/80px sans-serif;background:#fff'>{c}</div>"
        for c in "図館도서مك📚🙂"),
    "/corners": "<body style='margin:0;background:#00f'>" + "".join(
        f"<div style='position:fixed;{v}:0;{h}:0;width:8px;height:8px;background:#f00' "
        f"onclick=\"fetch('/report', {{method: 'POST', body: '[&quot;{v} {h}&quot;]'}})\"></div>"
        for v in ("top", "bottom") for h in ("left", "right")),
    "/player": """<body><script type=module>
        const video = document.body.appendChild(document.createElement('video'));
        const event = name => new Promise(done => video.addEventListener(name, done));
        const presented = () => new Promise(done => video.requestVideoFrameCallback(done));
        const shown = () => {
            const canvas = new OffscreenCanvas(1280, 800).getContext('2d');
            canvas.drawImage(video, 0, 0);
            return [...canvas.getImageData(900, 600, 1, 1).data.slice(0, 3)];
        };
        video.muted = true;
        video.src = URL.createObjectURL(await (await fetch('/video.webm')).blob());
        await presented();
        const colours = [];
        for (const t_ms of JSON.parse(location.hash.slice(1))) {
            video.currentTime = t_ms / 1000;
            await Promise.all([event('seeked'), presented()]);
            colours.push(shown());
        }
        video.currentTime = video.duration - 0.3;
        video.play();
        await event('ended');
        const body = JSON.stringify({colours, duration: video.duration});
        fetch('/report', {method: 'POST', body});
        </script>""",
}


def encoded(image):
    out = io.BytesIO()
    image.save(out, "PNG")
    return out.getvalue()


def attached(reply):
    return Image.open(io.BytesIO(base64.b64decode(reply["screenshot"]["data"])))


def box_of(image, colour):
    """The box round the pixels that are near `colour`."""
    red, green, blue = ImageChops.difference(image, Image.new("RGB", image.size, colour)).split()
    farthest = ImageChops.lighter(ImageChops.lighter(red, green), blue)
    return farthest.point(lambda value: 255 * (value < 40)).getbbox()


def near(one, other):
    return max(abs(a - b) for a, b in zip(one, other)) <= 6


@pytest.fixture(scope="module")
def pages():
    with Site({**PAGES, "/noise.png": encoded(NOISE)}) as running:
        yield running


@pytest.fixture(scope="module")
def session(daemon, pages):
    with daemon.open(url=pages.url + "/noise") as opened:
        yield opened


@pytest.fixture
def show(session, pages):
    def navigate(path, **options):
        session.act({"type": "navigate", "url": pages.url + path}, **{"settle": {}, **options})

    return navigate


@pytest.fixture
def noise_top(session, show):
    """Shows the noise, and is the row at which the page begins."""
    show("/noise")
    top = until(lambda: box_of(session.screenshot("region=1000,0,1,800"), BLUE))[1]
    until(lambda: session.screenshot().getpixel((0, top)) == NOISE.getpixel((0, 0)))
    return top


def recording(session):
    return Video(session.request("GET", "/recording", role="watch").ok().body)


def test_a_screenshot_and_a_region_have_the_exact_pixels(session, noise_top):
    whole = session.screenshot()
    assert (whole.format, whole.size) == ("PNG", (1280, 800))
    assert whole.crop((0, noise_top, 333, noise_top + 211)).tobytes() == NOISE.tobytes()
    region = session.screenshot(f"region=7,{noise_top + 5},101,33")
    assert region.tobytes() == NOISE.crop((7, 5, 108, 38)).tobytes()


@pytest.mark.parametrize("width, height", [(111, 70), (250, 158), (999, 633)])
def test_scaling_agrees_with_an_independent_bicubic_filter(session, noise_top, width, height):
    scaled = session.screenshot(f"region=0,{noise_top},333,211&width={width}")
    assert scaled.size == (width, height)
    assert distance(scaled, NOISE.resize(scaled.size, Image.BICUBIC)) < 2


def test_jpeg_shows_the_screen_at_the_quality_asked_for(session, show):
    show("/form")
    rough, fine = (session.screenshot(f"format=jpeg&quality={quality}") for quality in (20, 95))
    exact = session.screenshot()
    assert fine.format == "JPEG"
    assert distance(fine, exact) < 3 < distance(rough, exact)


@pytest.mark.parametrize("query", ["region=1200,0,81,1", "region=1,2,3", "width=0", "width=4097",
                                   "format=gif", "quality=50", "widht=5"])
def test_a_bad_option_is_refused_by_name(session, query):
    reply = session.request("GET", f"/screenshot?{query}")
    assert reply.status == 400 and query.split("=")[0] in reply.message


def test_no_screenshot_is_stale_whatever_was_asked_before(session, show):
    show("/shades")
    kinds = itertools.cycle([True, True, {"width": 640}, {"width": 640}, {"cursor": True}])
    for clicks, kind in zip(range(1, 11), kinds):
        session.act(CLICK, screenshot=kind, settle=False)
        with Vnc.open(session) as vnc:  # a witness that the click has been painted
            until(lambda: vnc.update() and vnc.image.getpixel((900, 600))[0] == clicks * 20)
        picture = attached(session.act({"type": "wait", "ms": 1}, screenshot=kind, settle=False))
        assert picture.getpixel((600, 380)) == (clicks * 20, 0, 0)


def test_a_step_has_a_small_picture_of_the_screen(session, show):
    show("/glyphs")
    session.act({"type": "wait", "ms": 1}, settle={})
    path = f"/pictures/{session.events('step')[-1]['picture']}"
    picture = Image.open(io.BytesIO(session.request("GET", path, role="watch").ok().body))
    assert distance(picture, session.screenshot(f"cursor=true&width={picture.width}")) < 5


def test_cjk_arabic_and_emoji_have_glyphs(session, show):
    show("/glyphs")
    top = until(lambda: box_of(session.screenshot("region=1000,0,1,800"), BLUE))[1]
    cells = [session.screenshot(f"region={80 * i},{top},80,80") for i in range(8)]
    assert len({cell.tobytes() for cell in cells}) == 8  # missing glyphs all look alike
    assert all(ImageStat.Stat(cell.convert("HSV")).mean[1] > 10 for cell in cells[-2:])


def test_targets_found_in_a_scaled_picture_are_hit(daemon, site):
    site.pages["/"] = PAGES["/corners"]
    with daemon.open(url=site.url, screen={"width": 1920, "height": 1080}) as large:
        picture = large.screenshot("width=1280")
        assert picture.size == (1280, 720)
        for x, y in itertools.product((0, 640), (0, 360)):
            left, top, right, bottom = box_of(picture.crop((x, y, x + 640, y + 360)), (255, 0, 0))
            large.act({"type": "click", "x": x + (left + right) // 2, "y": y + (top + bottom) // 2},
                      space={"width": 1280, "height": 720})
        until(lambda: len(site.reports()) == 4)
    assert len({report[0] for report in site.reports()}) == 4


def test_the_pointer_is_in_the_live_view_and_recording_but_in_screenshots_on_request(session, show):
    show("/shades")
    around = (380, 270, 460, 350)
    with Vnc.open(session) as vnc:
        session.act({"type": "move", "x": 900, "y": 700}, settle={})
        until(lambda: len(vnc.frame().crop(around).getcolors()) == 1)
        session.act({"type": "move", "x": 420, "y": 310})
        until(lambda: vnc.update() and len(vnc.image.crop(around).getcolors(6400)) > 1)
        until(lambda: vnc.frame().tobytes() == session.screenshot("cursor=true").tobytes())
        seen = vnc.image.crop(around)
    bare = session.screenshot().crop(around)
    assert bare.getcolors() == [(6400, BLUE)]
    left, top, right, bottom = ImageChops.difference(seen, bare).getbbox()
    assert left <= 40 <= right and top <= 40 <= bottom
    recorded = recording(session).frame(-1).crop(around)
    assert distance(recorded, seen) < distance(recorded, bare) / 2


def test_a_stalled_viewer_holds_up_neither_agent_nor_watchers_nor_close(daemon, pages):
    with daemon.open(url=pages.url + "/flashing") as busy:
        with Vnc.open(busy, reading=False) as stalled, Vnc.open(busy) as vnc:
            colours = set()
            while len(colours) < 8:
                stalled.ask(incremental=False)  # 4 MB each, which it never reads
                busy.act(CLICK, screenshot=True, settle=False)
                vnc.update()
                colours.add(vnc.image.getpixel((900, 600)))
            assert "signature" in busy.close().ok().json
            assert vnc.closed.wait(30)


def test_the_live_view_does_not_wait_for_acknowledgements_to_send(daemon, session):
    def no_delay(pidfd, fd):
        """Of the daemon's descriptor, if that is the other end of ours."""
        copy = ctypes.CDLL(None).syscall(PIDFD_GETFD, pidfd, int(fd), 0)
        try:
            with socket.fromfd(copy, socket.AF_INET, socket.SOCK_STREAM) as theirs:
                if theirs.getpeername() == vnc.stream.web.sock.getsockname():
                    return theirs.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
        except OSError:
            return None
        finally:
            os.closerange(copy, copy + 1)

    with Vnc.open(session) as vnc, open(os.pidfd_open(daemon.process.pid)) as process:
        vnc.frame()
        assert any(no_delay(process.fileno(), fd)
                   for fd in os.listdir(f"/proc/{daemon.process.pid}/fd"))


def test_the_recording_is_legible_and_does_not_grow_beside_a_blinking_caret(session, show):
    show("/form")
    with Vnc.open(session) as vnc:
        def blink(times):
            while times:
                small = all(w <= 32 and h <= 32 for _, _, w, h in vnc.update())
                times = times - 1 if small else 4

        blink(4)
        before = recording(session)
        blink(2)
    after = recording(session)
    assert after.times[:-1] == before.times[:-1] and after.duration_ms > before.duration_ms
    assert distance(after.frame(-1), session.screenshot("cursor=true")) < 4


def test_chromium_plays_the_recording_and_finds_each_click_at_its_time(session, show, pages):
    show("/shades")
    shades, times = [(20, 0, 0), (40, 0, 0), (60, 0, 0)], []
    for shade in shades:
        earlier = session.events()[-1]["t_ms"]
        session.act(CLICK)
        until(lambda: session.screenshot("region=900,600,1,1").getpixel((0, 0)) == shade)
        assert near(recording(session).frame(-1).getpixel((900, 600)), shade)
        session.act({"type": "wait", "ms": 50})
        times.append(session.events()[-1]["t_ms"])
        assert not near(recording(session).at(earlier - 1).getpixel((900, 600)), shade)
        session.act({"type": "wait", "ms": 50})
    time.sleep(1)  # a still second, which the video must last
    pages.pages["/video.webm"] = (video := recording(session)).webm
    assert video.duration_ms >= times[2] + 1000

    show(f"/player#[{times[2] + 900},{times[0]},{times[1]}]", settle=False)
    played, = until(pages.reports)
    assert round(played["duration"] * 1000) == video.duration_ms
    assert all(map(near, played["colours"], shades[2:] + shades[:2])), played

"""mayfly-viewer and mayfly-mux alone, with the test as their keeper, guest and record."""

import fcntl
import io
import itertools
import mmap
import os
import resource
import socket
import statistics
import struct
import subprocess
import threading
import time
import zlib

import pytest
from PIL import Image, ImageChops, ImageDraw, ImageFont

from harness import LIBEXEC, until
from harness.peer import Peer, Refused
from harness.video import Video, distance
from harness.vnc import PROVIDE, TEXT, Denied, Vnc

SIZE = WIDTH, HEIGHT = 650, 403  # no multiple of a macroblock
FONT = "/usr/share/fonts/truetype/liberation/LiberationSans-Regular.ttf"
RED = (255, 0, 0)
SANITIZED = b"libasan" in (LIBEXEC / "mayfly-viewer").read_bytes()


def clock_ms():
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME) // 1_000_000


def mux(stream, *arguments):
    return subprocess.run([LIBEXEC / "mayfly-mux", *arguments], input=stream, capture_output=True)


def text_page():
    page = Image.new("RGB", SIZE, "white")
    for line in range(24):
        ImageDraw.Draw(page).text((8, 4 + 16 * line), f"Invoice {line * 7919}: 1,380.65 due. " * 4,
                                  "black", ImageFont.truetype(FONT, 12))
    return page


class Guest(Peer):
    """The other end of the screen feed."""

    def __init__(self, seals=fcntl.F_SEAL_SHRINK, size=None, version=1, screen=SIZE):
        ours, self.theirs = socket.socketpair()
        super().__init__(ours)
        self.inbox["sync"].put = self.answer
        self.image = Image.new("RGB", screen)
        self.screen = {"width": screen[0], "height": screen[1]}
        size = size or screen[0] * screen[1] * 4
        with open(os.memfd_create("frame", os.MFD_ALLOW_SEALING), "r+b") as frame:
            frame.truncate(size)
            fcntl.fcntl(frame, fcntl.F_ADD_SEALS, seals)
            self.memory = mmap.mmap(frame.fileno(), size)
            self.notify("frame", {"version": version, **self.screen}, fds=[frame.fileno()])

    def draw(self, what, area=(0, 0, *SIZE)):
        x, y, width, height = area
        self.image.paste(what, (x, y, x + width, y + height))
        self.memory[:] = self.image.tobytes("raw", "BGRX")
        self.call("update", {"areas": [area], "pointer": [0, 0]})

    def point(self, x, y):
        """The pointer is a red square of 8 pixels round its hot spot."""
        self.call("update", {"areas": [], "pointer": [x, y], "shape": [4, 4, 8, 8]},
                  blob=struct.pack("<I", 0xFFFF0000) * 64)


class Record(Peer):
    def __init__(self):
        ours, self.theirs = socket.socketpair()
        super().__init__(ours)
        self.inbox["append"].put = self.append
        self.frames, self.full = [], False

    def append(self, call):
        if self.full:
            self.send({"re": call.id, "error": {"status": 507, "code": "full", "message": "full"}})
        else:
            self.frames.append(call.blob)
            self.answer(call)


class Viewer:
    def __init__(self, guest=None, **options):
        self.guest, self.record = guest or Guest(), Record()
        self.keeper = Peer.spawn(LIBEXEC / "mayfly-viewer", **options)
        self.origin_ms = clock_ms()
        self.clients = itertools.count(1)
        with self.guest.theirs as feed, self.record.theirs as record:
            self.keeper.call("start", {"screen": self.guest.screen, "origin_ms": self.origin_ms},
                             fds=[record.fileno()])
            self.keeper.call("feed", {}, fds=[feed.fileno()])

    def connect(self, password=None):
        ours, theirs = socket.socketpair()
        ours.settimeout(30)
        with theirs:
            self.keeper.call("attach", {"client": next(self.clients), "password": password},
                             fds=[theirs.fileno()])
        return ours

    def watch(self, **options):
        return Vnc(self.connect(), **options)

    def t_ms(self):
        return clock_ms() - self.origin_ms

    def stream(self):
        self.keeper.call("flush")
        return b"".join(self.record.frames)

    def video(self, *arguments):
        return Video(mux(self.stream(), *arguments).stdout)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.keeper.__exit__()
        assert self.keeper.process.returncode == 0


@pytest.fixture
def viewer():
    with Viewer() as running:
        yield running


def test_a_watcher_gets_exact_pixels_and_then_only_what_changed(viewer):
    viewer.guest.draw(text_page())
    with viewer.watch() as vnc:
        assert vnc.frame() == viewer.guest.image
        viewer.guest.draw("blue", (645, 400, 5, 3))
        assert vnc.update() == [(640, 400, 10, 3)]
        assert vnc.image == viewer.guest.image


def test_the_pointer_is_painted_for_watchers_pictures_and_the_recording(viewer):
    with viewer.watch() as vnc:
        viewer.guest.point(1, 1)
        assert vnc.frame().getpixel((0, 0)) == RED
        viewer.guest.point(420, 310)
        vnc.update()
        assert vnc.image.getbbox() == (416, 306, 424, 314)
    picture = Image.open(io.BytesIO(viewer.keeper.call("picture", {"width": WIDTH // 2}).blob))
    assert picture.size == (325, 202)
    assert picture.getpixel((210, 155))[0] > 150
    assert viewer.video().frame(-1).getpixel((420, 310))[0] > 200


@pytest.mark.parametrize("width", [325, 300, 650])
def test_each_picture_shows_its_own_moment_and_comes_before_a_later_flush(width):
    asked = []
    with Viewer(Guest(screen=(650, 402))) as viewer:
        guest, keeper = viewer.guest, viewer.keeper
        guest.draw("white", (0, 0, 650, 402))
        for x in range(0, 650, 50):
            guest.draw("black", (x, 357, 50, 45))
            asked += [(keeper.begin("picture", {"width": width}), guest.image.copy())
                      for _ in range(1 + x % 7)]
            keeper.call("clipboard")  # answered at once, so the pictures are taken by now
        keeper.call("flush")
        answers = [(keeper.finish(call, timeout=0), screen) for call, screen in asked]
    for answer, screen in answers:
        picture = Image.open(io.BytesIO(answer.blob))
        error = ImageChops.difference(picture, screen.resize(picture.size)).convert("L")
        assert picture.width == width and error.getextrema()[1] < 100


def test_stalled_watchers_hold_up_neither_others_nor_the_recording_nor_the_end():
    with Viewer() as viewer:
        silent = viewer.connect()
        deaf, mumbling = viewer.watch(reading=False), viewer.watch(reading=False)
        deaf.ask(incremental=False)  # more than its socket holds
        mumbling.send("B", 4)  # half a message
        with viewer.watch() as vnc:
            for shade in range(0, 250, 10):
                viewer.guest.draw((shade, shade, shade))
                assert vnc.frame() == viewer.guest.image
        assert distance(viewer.video().frame(-1), viewer.guest.image) < 3
        assert viewer.keeper.expect("left").body == {"client": 4}
        assert viewer.keeper.inbox["left"].empty()
    for client in (silent, deaf, mumbling):
        client.close()


def test_a_huge_descriptor_limit_is_no_obstacle():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with Viewer(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))) as big:
        with big.watch() as vnc:
            assert vnc.frame().size == SIZE


def test_the_viewer_is_confined_and_has_no_socket_but_those_it_was_given(viewer):
    proc = f"/proc/{viewer.keeper.process.pid}"
    with viewer.watch() as vnc, open(f"{proc}/status") as status:
        vnc.frame()
        links = {os.readlink(f"{proc}/fd/{fd}") for fd in os.listdir(f"{proc}/fd") if int(fd) > 2}
        assert len([link for link in links if link.startswith("socket:")]) == 4
        assert {"Seccomp:\t2\n", "NoNewPrivs:\t1\n"} <= set(status)


def test_a_password_is_asked_of_that_client_alone(viewer):
    with pytest.raises(Denied, match="wrong password"):
        Vnc(viewer.connect("k3y-s0up"), password="k3y-s0uq")
    with Vnc(viewer.connect("k3y-s0up"), password="k3y-s0up") as vnc:
        assert vnc.frame().size == SIZE

    with viewer.connect("k3y-s0up") as owing:
        owing.sendall(owing.recv(12))
        assert owing.recv(2) == b"\1\2"
        with viewer.watch():  # is offered security type 1, none
            owing.sendall(b"\1")
            assert owing.recv(4) == b""


def test_watchers_past_the_limit_are_refused(viewer):
    sockets = [viewer.connect() for _ in range(32)]
    with pytest.raises(Refused, match="too_many_viewers"):
        viewer.connect()
    sockets.pop().close()
    viewer.keeper.expect("left")
    viewer.watch().close()


def test_input_reaches_the_keeper_whole_and_in_order_before_left(viewer):
    with viewer.watch(extended_clipboard=False) as vnc:
        vnc.pointer(5000, 20, buttons=1)
        vnc.type("ж" * 500)
    viewer.keeper.expect("left")
    pointer, *keys = (notice.body for notice in viewer.keeper.inbox["input"].queue)
    assert pointer == {"client": 1, "x": WIDTH - 1, "y": 20, "buttons": 1}
    assert keys == [{"client": 1, "key": 0x1000436, "down": down} for down in (True, False)] * 500


def test_the_clipboard_is_exact_both_ways_and_goes_to_one_client(viewer):
    text = "Łódź 東京 €5\n🙂\n"
    with viewer.watch() as vnc, viewer.watch() as other:
        vnc.copy(text)
        assert viewer.keeper.expect("clipboard").body == {"client": 1, "text": text}
        viewer.keeper.call("clipboard", {"client": 1, "text": text * 2})
        assert vnc.clipboard() == text * 2
        other.frame()
        assert other.texts.empty()


def test_a_client_without_the_extended_clipboard_gets_latin_1(viewer):
    with viewer.watch(extended_clipboard=False) as vnc:
        vnc.copy("thé")
        assert viewer.keeper.expect("clipboard").body["text"] == "thé"
        viewer.keeper.call("clipboard", {"client": 1, "text": "é東"})
        assert vnc.clipboard() == "é?"


def test_keys_do_not_overtake_the_text_that_they_paste(viewer):
    with viewer.watch() as vnc:
        pressed, answer = threading.Event(), vnc.send_extended
        vnc.send_extended = lambda flags, *data: (
            flags == PROVIDE | TEXT and pressed.wait(), answer(flags, *data))
        viewer.keeper.inbox["clipboard"] = viewer.keeper.inbox["input"]
        vnc.copy("text")
        vnc.press("ctrl", "v")
        pressed.set()
        assert ["text" in viewer.keeper.expect("input").body for _ in range(2)] == [True, False]


def provided(text):
    packed = zlib.compress(struct.pack(">I", len(text)) + text)
    return struct.pack(">BxxxiI", 6, -4 - len(packed), PROVIDE | TEXT) + packed


@pytest.mark.parametrize("message", [
    pytest.param(bytes([7]) + bytes(11), id="file transfer"),
    pytest.param(bytes([8, 2, 0, 0]), id="scaling"),
    pytest.param(struct.pack(">Bxxxi", 6, -2**31), id="endless clipboard"),
    pytest.param(provided(b"a" * (2**20 + 1)), id="large clipboard"),
    pytest.param(provided(b"\xff"), id="clipboard that is not UTF-8"),
])
def test_a_bad_message_ends_only_its_sender(viewer, message):
    with viewer.watch() as bad, viewer.watch() as good:
        bad.stream.sendall(message)
        assert bad.closed.wait(30)
        assert good.frame().size == SIZE
    assert viewer.keeper.inbox["clipboard"].empty()


@pytest.mark.parametrize("frame", [{"seals": 0}, {"size": 4096}, {"version": 2}], ids=str)
def test_a_frame_that_could_fault_is_refused_aloud(frame):
    with Viewer(Guest(**frame)) as viewer:
        assert "screen feed" in viewer.keeper.expect("failed").body["message"]
        assert viewer.keeper.call("picture").blob


@pytest.mark.parametrize("fault", [
    {"areas": [[WIDTH - 1, 0, 2, 1]]}, {"areas": [[-1, 0, 1, 1]]}, {"areas": [[0, 0, 2**32, 1]]},
    {"areas": [[0, 0, 1, 1]] * 257}, {"areas": "all"}, {"pointer": [2**31, 0]},
    {"shape": [0, 0, 129, 0]}, {"shape": [0, 0, 8, 8]},
], ids=lambda fault: str(fault)[:32])
def test_an_update_that_does_not_fit_is_refused_aloud(viewer, fault):
    with pytest.raises(Refused, match="bad_feed"):
        viewer.guest.call("update", {"areas": [], "pointer": [0, 0], **fault})
    assert "screen feed" in viewer.keeper.expect("failed").body["message"]


def test_watchers_and_the_recording_follow_a_new_guest(viewer):
    viewer.guest.draw("red")
    with viewer.watch() as vnc:
        vnc.frame()
        fresh = Guest()
        with fresh.theirs:
            viewer.keeper.call("feed", fds=[fresh.theirs.fileno()])
        fresh.draw("blue", (0, 0, 9, 9))
        assert vnc.frame() == fresh.image
    assert distance(viewer.video().frame(-1), fresh.image) < 3


def test_flush_answers_while_the_guest_is_paused(viewer):
    viewer.guest.inbox["sync"].put = lambda call: None
    viewer.guest.draw("white")
    assert distance(viewer.video().frame(-1), viewer.guest.image) < 3


def test_video_time_is_t_ms_and_a_still_screen_lasts_to_the_end(viewer):
    viewer.stream()
    before = viewer.t_ms()
    viewer.guest.draw(text_page())
    after = viewer.t_ms()
    video = viewer.video("3600000")
    assert video.times[0] == 0 and before <= video.times[-2] <= after + 2
    assert distance(video.at(after + 2), viewer.guest.image) < 5
    assert video.frame(-1) == video.frame(-2)
    assert video.duration_ms == 3_600_000


def test_small_text_stays_legible_and_key_frames_recur(viewer):
    viewer.guest.draw(text_page())
    for step in range(110):
        viewer.guest.draw((step * 2, 0, 0), (600, 390, 8, 8))
        viewer.keeper.call("flush")
        if step == 90:
            worn, expected = len(viewer.record.frames) - 1, viewer.guest.image.copy()
    video = viewer.video()
    assert distance(video.frame(worn), expected) < 5
    assert max(b - a for a, b in itertools.pairwise([*video.keys, len(video.times)])) <= 100
    assert statistics.median(map(len, viewer.record.frames)) < 500


def test_frames_reach_the_record_unasked_and_a_cut_one_is_left_out(viewer):
    viewer.guest.draw("white")
    viewer.stream()
    count = len(viewer.record.frames)
    viewer.guest.draw(text_page())
    until(lambda: len(viewer.record.frames) > count)
    stream = b"".join(viewer.record.frames)
    assert distance(Video(mux(stream).stdout).frame(-1), viewer.guest.image) < 5
    assert distance(Video(mux(stream[:-1]).stdout).frame(-1), Image.new("L", SIZE, 255)) < 3


def test_a_blinking_caret_is_recorded_once_but_a_new_thin_mark_is_not_missed(viewer):
    caret = (100, 100, 1, 15)
    viewer.guest.draw("white")
    viewer.stream()
    for colour in ("black", "white"):
        viewer.guest.draw(colour, caret)
        viewer.stream()
    count = len(viewer.record.frames)
    for colour in ("black", "white") * 3:
        viewer.guest.draw(colour, caret)
        viewer.stream()
    assert len(viewer.record.frames) == count
    viewer.guest.draw("gray", caret)
    until(lambda: len(viewer.record.frames) > count)


def test_a_still_screen_gives_back_the_encoder_and_the_video_goes_on(viewer):
    def resident_kib():
        with open(f"/proc/{viewer.keeper.process.pid}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("RssAnon"))

    viewer.guest.draw(text_page())
    viewer.stream()
    if not SANITIZED:
        until(lambda: resident_kib() < 4096)
    viewer.guest.draw("gray", (0, 0, 50, 50))
    assert distance(viewer.video().frame(-1), viewer.guest.image) < 5


def test_a_lost_frame_is_reported_and_the_video_goes_on_from_a_key_frame(viewer):
    viewer.stream()
    viewer.record.full = True
    viewer.guest.draw(text_page())
    assert viewer.keeper.expect("failed").body == {"message": "full"}
    with pytest.raises(Refused, match="full"):
        viewer.keeper.call("flush")
    viewer.record.full = False
    assert distance(viewer.video().frame(-1), viewer.guest.image) < 5


@pytest.mark.parametrize("spoil, message", [
    (lambda stream: b"", "no frame"),
    (lambda stream: stream + bytes(24), "damaged"),
    (lambda stream: b"MFV\2" + stream[4:], "version 2"),
    (lambda stream: stream * 3, "out of order"),
])
def test_mux_names_what_is_wrong_with_a_stream(viewer, spoil, message):
    done = mux(spoil(viewer.stream()))
    assert (done.returncode, done.stdout) == (1, b"")
    assert message in done.stderr.decode()

"""A VNC client: frames, keys, the pointer, and the clipboard in the way of noVNC."""

import queue
import socket
import struct
import threading
import zlib

import websocket
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from PIL import Image

RAW, EXTENDED_CLIPBOARD = 0, 0xC0A1E5CE
TEXT = 1
CAPS, REQUEST, PEEK, NOTIFY, PROVIDE = (1 << bit for bit in range(24, 29))
KEYSYMS = {"\t": 0xFF09, "\n": 0xFF0D, "esc": 0xFF1B, "shift": 0xFFE1, "ctrl": 0xFFE3,
           "alt": 0xFFE9}


class Denied(Exception):
    """The server did not accept the password."""


def keysym(key):
    """The keysym of a character, of a name in KEYSYMS, or of itself."""
    if isinstance(key, int):
        return key
    return KEYSYMS.get(key) or (ord(key) if ord(key) < 0x100 else 0x1000000 | ord(key))


class WebSocketStream:
    """The part of a socket's interface that Vnc uses."""

    def __init__(self, url, token, **options):
        self.web = websocket.create_connection(
            url, subprotocols=["binary", token], timeout=30, enable_multithread=True,
            **{"suppress_origin": "origin" not in options, **options})
        self.settimeout, self.sendall = self.web.settimeout, self.web.send_binary
        self.shutdown, self.close = self.web.sock.shutdown, self.web.shutdown

    def recv(self, size):
        try:
            return self.web.recv()
        except websocket.WebSocketException:
            return b""


class Vnc:
    """A thread reads what the server sends, unless `reading` is false: that is a stalled viewer.

    A refused WebSocket raises websocket.WebSocketBadStatusException, which has `status_code`.
    """

    def __init__(self, stream, password=None, extended_clipboard=True, reading=True):
        self.stream, self.buffer = stream, bytearray()
        self.updates, self.texts = queue.Queue(), queue.Queue()
        self.closed, self.negotiated = threading.Event(), threading.Event()
        self.server_flags, self.copied = 0, ""
        self.greet(password)
        self.image = Image.new("RGB", self.size)
        encodings = [RAW] + [EXTENDED_CLIPBOARD] * extended_clipboard
        self.send(f"BxH{len(encodings)}I", 2, len(encodings), *encodings)
        self.extended = extended_clipboard
        if reading:
            stream.settimeout(None)
            threading.Thread(target=self.listen, daemon=True).start()

    @classmethod
    def open(cls, session, role="watch", token=None, origin=None, **options):
        url = "ws" + session.daemon.url.removeprefix("http") + session.path + "/vnc"
        web_options = {"origin": origin} if origin else {}
        return cls(WebSocketStream(url, token or session.tokens[role], **web_options), **options)

    def read(self, size):
        while len(self.buffer) < size:
            if not (chunk := self.stream.recv(1 << 20)):
                raise ConnectionError("the server hung up")
            self.buffer += chunk
        data = bytes(self.buffer[:size])
        del self.buffer[:size]
        return data

    def unpack(self, layout):
        return struct.unpack(">" + layout, self.read(struct.calcsize(">" + layout)))

    def send(self, layout, *values, tail=b""):
        self.stream.sendall(struct.pack(">" + layout, *values) + tail)

    def greet(self, password):
        assert self.read(12) == b"RFB 003.008\n"
        self.stream.sendall(b"RFB 003.008\n")
        assert self.read(self.unpack("B")[0]) == (b"\1" if password is None else b"\2")
        self.send("B", 1 if password is None else 2)
        if password is not None:
            key = bytes(int(f"{c:08b}"[::-1], 2) for c in password.encode().ljust(8, b"\0")[:8])
            cipher = Cipher(algorithms.TripleDES(key), modes.ECB())
            self.stream.sendall(cipher.encryptor().update(self.read(16)))
        if self.unpack("I")[0] != 0:
            raise Denied(self.read(self.unpack("I")[0]).decode())
        self.send("B", 1)
        *self.size, pixel_format, name_size = self.unpack("HH16sI")
        assert (pixel_format[0], *pixel_format[10:13]) == (32, 16, 8, 0)
        self.read(name_size)

    def listen(self):
        try:
            while True:
                {0: self.read_update, 3: self.read_cut_text}[self.unpack("B")[0]]()
        except (OSError, websocket.WebSocketException):
            pass
        finally:
            self.closed.set()

    def read_update(self):
        areas = []
        for _ in range(self.unpack("xH")[0]):
            x, y, width, height, encoding = self.unpack("HHHHi")
            assert encoding == RAW
            pixels = self.read(width * height * 4)
            self.image.paste(Image.frombytes("RGB", (width, height), pixels, "raw", "BGRX"), (x, y))
            areas.append((x, y, width, height))
        self.updates.put(areas)

    def read_cut_text(self):
        size, = self.unpack("xxxi")
        body = self.read(abs(size))
        if size >= 0:
            return self.texts.put(body.decode("latin-1"))
        flags = int.from_bytes(body[:4], "big")
        if flags & CAPS:
            self.server_flags = flags
            self.send_extended(CAPS | REQUEST | PEEK | NOTIFY | PROVIDE | TEXT, bytes(4))
            if flags & NOTIFY:
                self.negotiated.set()
        elif flags == NOTIFY | TEXT:
            self.send_extended(REQUEST | TEXT)
        elif flags == REQUEST | TEXT:
            text = self.copied.replace("\n", "\r\n").encode() + b"\0"
            self.send_extended(PROVIDE | TEXT, zlib.compress(struct.pack(">I", len(text)) + text))
        elif flags == PROVIDE | TEXT:
            self.texts.put(zlib.decompress(body[4:])[4:-1].decode().replace("\r\n", "\n"))

    def send_extended(self, flags, data=b""):
        self.send("BxxxiI", 6, -4 - len(data), flags, tail=data)

    def ask(self, incremental=True):
        self.send("BBHHHH", 3, incremental, 0, 0, *self.size)

    def update(self, incremental=True):
        """Waits for the next change, applies it to `image`, and returns its rectangles."""
        self.ask(incremental)
        return self.updates.get(timeout=30)

    def frame(self):
        """The whole screen. The server has by then read all that was sent before."""
        self.update(incremental=False)
        return self.image.copy()

    def key(self, key, down):
        self.send("BBxxI", 4, down, keysym(key))

    def press(self, *keys):
        """One chord, such as press("ctrl", "v")."""
        for key in keys:
            self.key(key, True)
        for key in reversed(keys):
            self.key(key, False)

    def type(self, text):
        for character in text:
            self.press(character)

    def pointer(self, x, y, buttons=0):
        self.send("BBHH", 5, buttons, x, y)

    def click(self, x, y):
        for buttons in (0, 1, 0):
            self.pointer(x, y, buttons)

    def copy(self, text):
        """Puts `text` on this client's clipboard, and tells the server."""
        if not self.extended:
            return self.send("BxxxI", 6, len(text), tail=text.encode("latin-1"))
        assert self.negotiated.wait(30), "the server offers no extended clipboard"
        self.copied = text
        self.send_extended(NOTIFY | TEXT)

    def clipboard(self, timeout=30):
        """The next text that the server offers; queue.Empty if there is none."""
        return self.texts.get(timeout=timeout)

    def close(self):
        try:
            self.stream.shutdown(socket.SHUT_RDWR)
        except OSError:
            pass  # the server was first
        self.stream.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

"""The site of tests/e2e/platform, whose page probes the web platform and reports each result."""

import base64
import hashlib
import json
import mimetypes
import subprocess
import traceback
from urllib.parse import parse_qsl, urlencode, urlsplit

from PIL import Image

from . import ROOT
from .site import Site

WEBSOCKET_GUID = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
PAGE = """<!doctype html><link rel=icon href=data:,><body style="height: 300vh">
<script type=module src=/platform/main.js></script>"""


def make_media(folder):
    tone = ["-f", "lavfi", "-i", "sine=duration=0.2"]
    clip = ["-f", "lavfi", "-i", "color=green:size=64x48:duration=0.2", *tone]
    for name, words in {"tone.wav": tone, "tone.mp3": tone, "tone.ogg": tone, "clip.mp4": clip,
                        "clip.webm": [*clip, "-c:v", "vp8", "-c:a", "libopus"]}.items():
        subprocess.run(["ffmpeg", "-loglevel", "error", *words, folder / name], check=True)
    Image.new("RGB", (60, 80)).save(folder / "document.pdf")


def serve_folder(site, prefix, folder):
    def send(path):
        kind = mimetypes.guess_type(path)[0] or "application/octet-stream"
        return lambda handler: handler.reply(path.read_bytes(), headers={"Content-Type": kind})

    site.pages.update({f"{prefix}/{path.relative_to(folder)}": send(path)
                       for path in folder.rglob("*") if path.is_file()})


def echo(handler):
    """Answers with `text` from the query, whose other fields are the headers."""
    fields = dict(parse_qsl(urlsplit(handler.path).query))
    handler.reply(fields.pop("text", ""), headers={"Service-Worker-Allowed": "/", **fields})


def tell_received(handler):
    requests = handler.server.received(urlsplit(handler.path).query)
    handler.reply(json.dumps([request.headers.items() for request in requests]))


def greet_websocket(handler):
    key = handler.headers["Sec-WebSocket-Key"].encode()
    accept = base64.b64encode(hashlib.sha1(key + WEBSOCKET_GUID).digest())
    handler.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n"
                        b"Connection: Upgrade\r\nSec-WebSocket-Accept: %s\r\n\r\n" % accept
                        + b"\x81\x02hi")
    handler.close_connection = True


def drop(handler):
    handler.close_connection = True


class ProbeSite(Site):
    """The page asks for `click(x, y)` at a point of its screen, and for an agent's `step()`."""

    def __init__(self, media):
        super().__init__({"/": PAGE, "/echo": echo, "/cached": echo, "/received": tell_received,
                          "/socket": greet_websocket, "/drop": drop, "/click": self.on_click,
                          "/step": self.on_step})
        self.click = self.step = lambda *point: None
        serve_folder(self, "", media)
        serve_folder(self, "/platform", ROOT / "tests/e2e/platform")
        serve_folder(self, "/fonts", ROOT / "node_modules/pdfjs-dist/standard_fonts")

    def handle_error(self, request, client_address):
        traceback.print_exc()  # a click that was refused is otherwise only a probe that hangs

    def on_click(self, handler):
        self.click(1100, 700)
        handler.reply()

    def on_step(self, handler):
        self.step()
        handler.reply()

    def address(self, skip=()):
        query = {"other": f"http://127.0.0.1:{self.port}", "skip": skip}
        return f"{self.url}/?{urlencode(query, doseq=True)}"

    def results(self):
        """Every value by its name. No probe may have thrown or hung."""
        self.wait_for("/done", 100)
        assert "failure" not in self.reports()[-1], self.reports()[-1]
        results = {}
        for report in self.reports():
            name, value = report["name"], report["value"]
            if isinstance(value, dict):
                results.update({f"{name}.{key}": member for key, member in value.items()})
            else:
                results[name] = value
        return results

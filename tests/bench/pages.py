"""The pages that both sides are measured on.

Each has a beacon whose colour counts the clicks that the page has dealt with. It changes in the
same frame as the rest, so one pixel tells a fresh picture from a stale one.
"""

import io
import json
import random
import threading
from typing import Any

from harness.site import Site
from PIL import Image, ImageChops

BEACON = (20, 200)  # on the screen; the beacon is tall, as toolbars differ
SPOT = (600, 500)  # where to click
WORDS = """the of and to in is that it for was on are as with they at be this from have or by one
had not but what all were when we there can an your which their said if do will each about how up
out them then she many some so these would other into has more her two like him see time could no
make than first been its who now people my made over did down only way find use may water long
little very after words called just where most know order invoice account shipping""".split()

FRAME = """<!doctype html><meta charset="utf-8"><title>%s</title><link rel="icon" href="data:,">
<style>body { margin: 0 0 0 56px; font: 15px/1.45 sans-serif; overflow: hidden }
#beacon { position: fixed; left: 0; top: 0; width: 40px; height: 300px }</style>
<div id="beacon"></div><script>
let clicks = 0;
function mark() { beacon.style.background = `rgb(${clicks & 255}, ${clicks >> 8}, 201)`; }
mark();
</script>%s"""

TEXT = """<main id="main" style="columns: 380px; height: 100vh; user-select: none"></main><script>
const paragraphs = %s;
function show() {
  const count = Math.ceil(innerWidth * innerHeight / 60000);
  main.innerHTML = Array.from({length: count}, (_, i) =>
    `<p>${paragraphs[(clicks * 7 + i) %% paragraphs.length]}</p>`).join("");
}
show();
onclick = () => { clicks++; show(); mark(); };
</script>"""

PHOTO = """<style>img { position: fixed; width: 1920px }</style>
<img src="/0.jpg" decoding="sync"><img id="upper" src="/1.jpg" decoding="sync"><script>
onclick = () => { upper.hidden = ++clicks & 1; mark(); };
</script>"""

BUSY = """<style>td { border-bottom: 1px solid #ccc; padding: 2px 14px } table { user-select: none }
#spinner { display: inline-block; width: 20px; height: 20px; border: 4px dotted #36c;
  border-radius: 50%; animation: turn 1s linear infinite } @keyframes turn { to { rotate: 1turn } }
</style><h2>Orders <span id="spinner"></span> <small id="clock"></small></h2><table id="table">
</table><script>
setInterval(() => clock.textContent = new Date().toLocaleTimeString(), 1000);
setInterval(() => fetch("/poll"), 1000);
async function load(step) {
  const rows = await (await fetch(`/rows?${step}`)).json();
  table.innerHTML = rows.map(row => `<tr><td>${row.join("<td>")}<td><button>Refund</button>`)
    .join("");
  clicks = step;
  mark();
}
load(0);
onclick = () => load(clicks + 1);
</script>"""

QUIET = (
    """<p>Only the beacon changes.</p><script>onmousedown = () => { clicks++; mark(); }</script>"""
)

FORM = """<textarea id="field" autofocus style="width: 90vw; height: 90vh"></textarea><script>
field.oninput = () => {
  if (field.value.length < 1000) return;
  fetch("/typed", {method: "POST", body: field.value});
  field.value = "";
};
</script>"""

ACCOUNT = """<h1>Signed in</h1><script>
for (let i = 0; i < 20; i++) document.cookie = `c${i}=${"v".repeat(60)}`;
for (let i = 0; i < 50; i++) localStorage[i] = sessionStorage[i] = "x".repeat(1000);
const opening = indexedDB.open("mail");
opening.onupgradeneeded = () => {
  const store = opening.result.createObjectStore("messages");
  for (let i = 0; i < 200; i++) store.put(crypto.getRandomValues(new Uint8Array(5000)), i);
};
opening.onsuccess = () => fetch("/report", {method: "POST", body: "{}"});
</script>"""


def prose(seed: int, words: int) -> str:
    return " ".join(random.Random(seed).choices(WORDS, k=words)).capitalize() + "."


def photo(seed: int) -> bytes:
    """Noise at every scale, down to grain, which compresses about as a photograph does."""
    size, chance = (1920, 1080), random.Random(seed)
    image = Image.new("RGB", size, "gray")
    for cell, weight in (256, 0.7), (64, 0.3), (16, 0.15), (4, 0.08), (1, 0.05):
        coarse = (size[0] // cell + 1, size[1] // cell + 1)
        noise = Image.frombytes("RGB", coarse, chance.randbytes(3 * coarse[0] * coarse[1]))
        image = ImageChops.blend(image, noise.resize(size, Image.BICUBIC), weight)
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90)
    return file.getvalue()


def clicks_shown(pixel: tuple[int, ...]) -> int | None:
    return pixel[0] + (pixel[1] << 8) if pixel[2] == 201 else None


def clicks_in(png: bytes) -> int | None:
    return clicks_shown(Image.open(io.BytesIO(png)).convert("RGB").getpixel(BEACON))


class Pages(Site):
    def __init__(self) -> None:
        self.typed = threading.Event()
        text = TEXT % json.dumps([prose(seed, 55) for seed in range(101)])
        bodies = dict(text=text, photo=PHOTO, busy=BUSY, quiet=QUIET, form=FORM, account=ACCOUNT)
        pages: dict[str, object] = {f"/{name}": FRAME % (name, bodies[name]) for name in bodies}
        pages |= {"/0.jpg": photo(0), "/1.jpg": photo(1), "/poll": "{}"}
        super().__init__(pages | {"/rows": self.serve_rows, "/typed": self.note_typed})

    def serve_rows(self, handler: Any) -> None:
        chance = random.Random(handler.path)
        rows = [
            [chance.randrange(10**6), " ".join(chance.choices(WORDS, k=8)), chance.randrange(999)]
            for _ in range(200)
        ]
        handler.reply(json.dumps(rows))

    def note_typed(self, handler: Any) -> None:
        self.text: str = handler.body.decode()
        self.typed.set()
        handler.reply()

"""Small pieces of work, which every contestant does in turn on the same pages."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from contestants import Contestant

FIELDS = ["Name", "Street", "Town", "Postcode", "Phone", "Note"]
RESULT = """<title>Orders</title><h1>Orders</h1><button onclick="{}">Search</button><p id=out>
    <script>let n = 0; const show = () => out.textContent = `Result ${{++n}}.`</script>"""
FORM = ("<form onsubmit='out.textContent = `Sent ${[...new FormData(this).values()]}`;"
        " return false'>" + "".join(f"<p><label>{name} <input name={name}></label>"
                                    for name in FIELDS) + "<button>Send</button></form><p id=out>")


def table(rows: int) -> str:
    return "<h1>Stock</h1><table>" + "".join(
        f"<tr><td>{n}<td>Crate {n}<td><a href=#{n}>Open</a><td><button>Ship</button>"
        for n in range(rows))


def slow_answer(handler: Any) -> None:
    time.sleep(0.3)
    handler.reply("")


PAGES = {
    "/": "", "/slow": slow_answer, "/form": FORM, "/1000": table(1000), "/10000": table(10000),
    "/now": RESULT.format("show()"),
    "/fetch": RESULT.format("fetch('/slow').then(reply => reply.text()).then(show)"),
    "/timer": RESULT.format("setTimeout(show, 800)"),
}


@dataclass
class Tally:
    ms: list[float] = field(default_factory=list)
    calls: list[float] = field(default_factory=list)
    characters: list[float] = field(default_factory=list)
    stale: int = 0

    def take(self, who: Contestant, work: Callable[[], object]) -> None:
        calls, characters, began = who.calls, who.characters, time.perf_counter()
        work()
        self.ms.append((time.perf_counter() - began) * 1000)
        self.calls.append(who.calls - calls)
        self.characters.append(who.characters - characters)


Work = Callable[[Contestant, str, int], Tally]
visits = itertools.count()


def visit(who: Contestant, url: str) -> None:
    who.go(f"{url}?{next(visits)}")


def click(who: Contestant, url: str, samples: int) -> Tally:
    """A reply that lacks the result is stale, and costs the calls that wait for it."""
    tally = Tally()
    visit(who, url)
    [ref] = who.refs(who.read(), "button", "Search")

    def once(result: str) -> None:
        if result not in who.click(ref):
            tally.stale += 1
            assert result in who.wait_for(result)

    for n in range(samples):
        tally.take(who, lambda: once(f"Result {n + 1}."))
    return tally


def screenshot(who: Contestant, url: str, samples: int) -> Tally:
    tally = Tally()
    visit(who, url)
    time.sleep(3)  # until the screen is still; one contestant cannot be asked
    for _ in range(samples):
        tally.take(who, who.screenshot)
    return tally


def on_fresh_page(read: Callable[[Contestant], str], expected: str) -> Work:
    def work(who: Contestant, url: str, samples: int) -> Tally:
        def once() -> None:
            assert expected in read(who), who.name

        tally = Tally()
        for _ in range(samples):
            visit(who, url)
            # Not every contestant's navigation waits until the page is drawn.
            time.sleep(3 if url.endswith("10000") else 0.5)
            tally.take(who, once)
        return tally

    return work


def fill_form(who: Contestant) -> str:
    outline = who.read()
    values = {who.refs(outline, "textbox", name)[0]: name.lower() for name in FIELDS}
    return who.submit(values, who.refs(outline, "button", "Send")[0])


first_outline = on_fresh_page(lambda who: who.read(), "Crate 3")
whole_outline = on_fresh_page(lambda who: who.read_all(), "Crate 999")
find_row = on_fresh_page(lambda who: who.find("Crate 7777"), "Crate 7777")
form = on_fresh_page(fill_form, "Sent " + ",".join(FIELDS).lower())

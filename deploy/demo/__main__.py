"""Runs the demo. The one argument is the path of `mayfly`."""

import base64
import json
import math
import signal
import sys
import time
from contextlib import suppress

from .agent import ADDRESS, Agent
from .daemon import Client, DemoError, serve, until
from .shop import Shop

WAIT_FOR_WATCHER_S = 30
GONE = 410


class Stop:
    """Turns Ctrl-C, or a signal to end, into one KeyboardInterrupt, and only while armed.

    Opening and closing must run to their end, or a session would outlive the demo.
    """

    def __init__(self) -> None:
        self.asked = self.armed = False
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self.on_signal)

    def on_signal(self, number: int, frame: object) -> None:
        self.asked = True
        if self.armed:
            self.armed = False
            raise KeyboardInterrupt

    def __enter__(self) -> None:
        self.armed = True
        if self.asked:
            self.on_signal(0, None)

    def __exit__(self, *exception: object) -> None:
        self.armed = False


def say(text: str) -> None:
    with suppress(OSError):  # a terminal that has gone must not stop the clean-up
        print(text, flush=True)


def spec(shop: Shop) -> dict[str, object]:
    return {
        "url": f"http://{shop.host}/",
        "labels": {"task": "demo"},
        "secrets": [{"name": "password", "value": shop.password, "host": shop.host,
                     "method": "POST", "path": "/login", "field": "password"}],
        "approve": [{"host": shop.host, "method": "POST", "path": "/checkout"}],
    }


def buy(agent: Agent, shop: Shop, reviewer: Client | None) -> None:
    """With no `reviewer`, a person decides."""
    approval = agent.shop(shop.account)
    if shop.orders:
        raise DemoError("the order reached the shop before anyone approved it")
    if reviewer:
        say("Mayfly holds the order. There is no terminal, so the demo approves it.")
        reviewer.call("POST", f"/approvals/{approval}", {"decision": "allow"})
    else:
        say("\nMayfly holds the order. Allow or deny it in the viewer.")
    state = agent.await_decision(approval)
    if state != "allowed":
        raise DemoError(f"the order was {state}, and the shop has {len(shop.orders)} orders")
    order = until(lambda: shop.orders, "the shop to get the order")[0]
    if not reviewer or (order.items, order.address) == (["drake", "olive", "rusty"], ADDRESS):
        say(f"The shop got the order: {len(order.items)} items, {order.total}.")
    else:
        raise DemoError(f"the shop got the wrong order: {order}")


def attend(agent: Agent, shop: Shop, review: Client) -> None:
    """The demo for a person: starts once they watch, and then leaves the desktop to them."""
    say(f"The agent starts when you open that link, or in {WAIT_FOR_WATCHER_S} s. "
        "Ctrl-C closes the session.\n")
    with suppress(DemoError):
        until(lambda: int(review.call("GET")["watchers"]), "a watcher", WAIT_FOR_WATCHER_S)
    try:
        try:
            buy(agent, shop, None)
        except DemoError as error:
            if error.status == GONE:
                raise
            say(f"The agent stops here: {error}.")
        say("Try Replay and Take over in the viewer. Ctrl-C closes the session.")
        until(lambda: not review.call("GET"), "the session's end", math.inf)
    except DemoError as error:
        if error.status != GONE:
            raise
        time.sleep(3)  # the viewer has yet to fetch the receipt, and gives no sign when it has


def close(session: Client) -> None:
    with suppress(DemoError):  # it may have ended already; the receipt tells
        session.call("DELETE")

    def signed() -> str | None:
        try:
            return str(session.call("GET", "/receipt")["payload"])
        except DemoError as error:
            if not error.status:
                raise
            return None  # it is still closing

    receipt = json.loads(base64.b64decode(until(signed, "the receipt")))
    say(f"\nThe session has ended ({receipt['reason']}), and its key is destroyed.")


def run(mayfly: str) -> None:
    attended = sys.stdin.isatty() and sys.stdout.isatty()
    stop = Stop()
    shop = Shop()
    with serve(mayfly) as owner:
        opened = owner.call("POST", "/v1/sessions", spec(shop))
        url = f"{owner.url}/v1/sessions/{opened['id']}"
        try:
            review = Client(url, opened["tokens"]["review"])
            agent = Agent(Client(url, opened["tokens"]["agent"]), say, slow=attended)
            with suppress(KeyboardInterrupt), stop:
                say(f"\nA clean desktop is open on the demo shop. Watch and approve here:\n\n"
                    f"    {opened['review_url']}\n")
                if attended:
                    attend(agent, shop, review)
                else:
                    buy(agent, shop, review)
        finally:
            close(Client(url, owner.token))


if __name__ == "__main__":
    try:
        run(sys.argv[1])
    except DemoError as failure:
        sys.exit(f"mayfly: the demo failed: {failure}\n`{sys.argv[1]} doctor` checks this host.")

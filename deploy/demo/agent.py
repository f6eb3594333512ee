"""A scripted agent. It has the agent's token and nothing else: not even the shop's password."""

import math
import time
from collections.abc import Callable
from typing import Any

from .daemon import Client, DemoError, until

ADDRESS = "12 Mill Lane"
WANTED = ("Green Drake", "Blue-Winged Olive", "Rusty Spinner")
PAUSE_S = 0.8
HELD = 409


class Agent:
    """A `slow` agent pauses between steps, so that a person can follow."""

    def __init__(self, session: Client, say: Callable[[str], None], slow: bool) -> None:
        self.session = session
        self.say = say
        self.slow = slow

    def shop(self, account: str) -> str:
        """Fills a cart and orders it. Returns the id of the approval that holds the order."""
        self.say("  Signing in. The agent types a placeholder; Mayfly puts in the password.")
        self.use("textbox", "Name", account)
        self.use("textbox", "Password", self.call("GET")["placeholders"]["password"])
        self.use("button", "Sign in")

        self.say("  Searching for mayflies.")
        self.use("searchbox", "Search", "mayfly\n")
        self.find("heading", "Results for “mayfly”")
        for count, name in enumerate(WANTED, 1):
            self.say(f"  Adding {name} to the cart.")
            self.use("button", f"Add {name}")
            self.find("link", f"Cart: {count}")

        self.say("  Checking out.")
        self.use("link", f"Cart: {len(WANTED)}")
        self.use("textbox", "Deliver to", ADDRESS)
        self.use("button", "Place order")
        # All approvals, not only the pending: a quick person may have decided already.
        held = until(lambda: list(self.call("GET", "/approvals")["approvals"]), "the approval")
        return str(held[0]["id"])

    def await_decision(self, approval: str) -> str:
        def decision() -> str | None:
            state: str = self.call("GET", f"/approvals/{approval}")["state"]
            return None if state == "pending" else state

        return until(decision, "a decision", math.inf)  # the approval expires by itself

    def use(self, role: str, name: str, text: str = "") -> None:
        """Clicks a control, and types `text` into it."""
        if self.slow:
            time.sleep(PAUSE_S)
        actions: list[object] = [{"type": "click", "ref": self.find(role, name)}]
        if text:
            actions.append({"type": "type", "text": text})
        for result in self.call("POST", "/actions", {"actions": actions, "settle": {}})["results"]:
            if not result["ok"]:
                raise DemoError(f"cannot use “{name}”: {result['error']['message']}")

    def find(self, role: str, name: str) -> str:
        """The reference of a control, once a page that has it has loaded."""
        def look() -> str | None:
            page = self.call("GET", "/page")
            found = [node["ref"] for node in page["tree"]
                     if (node["role"], node.get("name")) == (role, name)]
            return found[0] if found and not page["loading"] else None

        return until(look, f"a {role} named “{name}”")

    def call(self, method: str, path: str = "", body: object = None) -> Any:
        """Waits while a person has control."""
        while True:
            try:
                return self.session.call(method, path, body)
            except DemoError as error:
                if error.status != HELD or not self.session.call("GET")["takeover"]:
                    raise
            self.say("  A person has control. The agent waits.")
            until(lambda: not self.session.call("GET")["takeover"], "control", math.inf)

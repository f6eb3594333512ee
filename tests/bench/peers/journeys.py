"""Three journeys, each written once and done by a scripted model through Mayfly and Playwright MCP.

The model names controls as the page does. It uses a ref that the replies since the last change of
page have shown it, and otherwise searches for the name. It takes no pictures.
"""

import itertools
import re
import time
from pathlib import Path
from typing import Any

from contestants import Mayfly, Playwright
from harness import until

CODE = 'def total(rows):\n    return sum(rows)\n\nprint("Total:", total([400, 17]))'
PATIENCE_S = 60


class Agent:
    """`settle` ends the steps that need no look between them."""

    who: Mayfly | Playwright
    seen = ""

    def search(self, role: str, name: str) -> str:
        return self.who.find(name or role)

    def ref(self, role: str, name: str) -> str:
        deadline = time.monotonic() + PATIENCE_S
        while not (refs := self.match(role, name)):
            assert time.monotonic() < deadline, f"{self.who.name}: no {role} {name}"
            if not self.flush():
                self.seen += self.search(role, name)
        return refs[0]

    def match(self, role: str, name: str) -> list[str]:
        if not name:
            return re.findall(rf"{role}(?: \[active\])? \[(?:ref=)?(\w+)\]", self.seen)[-1:]
        return self.who.refs(self.seen, role, name)

    def flush(self) -> bool:
        return False

    def settle(self) -> None:
        self.seen = ""

    def do(self, kind: str, **fields: Any) -> None:
        raise NotImplementedError

    def click(self, role: str, name: str, count: int = 1) -> None:
        self.do("click", ref=self.ref(role, name), count=count)

    def fill(self, name: str, text: str) -> None:
        self.do("set_value", ref=self.ref("textbox", name), text=text)


class MayflyAgent(Agent):
    def __init__(self, who: Mayfly) -> None:
        self.who = self.mayfly = who
        self.batch: list[dict[str, Any]] = []

    def do(self, kind: str, **fields: Any) -> None:
        self.batch.append({"type": kind, **fields})

    def flush(self) -> bool:
        batch, self.batch = self.batch, []
        if batch:
            self.seen = self.mayfly.act(*batch) + self.seen
        return bool(batch)

    def settle(self) -> None:
        self.seen = ""
        self.flush()

    def go(self, url: str) -> None:
        self.flush()
        self.seen = self.who.call("navigate", url=url, **self.mayfly.as_text)

    def upload(self, name: str) -> None:
        self.who.call("write_file", path="log.txt", content="trace\n")
        self.do("upload", ref=self.ref("button", name), paths=["log.txt"])

    def drop(self, node: str, x: int) -> None:
        self.do("drag", path=[self.ref("generic", node), [x, 300]])

    def wire_and_open(self) -> None:
        self.do("drag", path=re.findall(r'\[(e\d+)\] hint="red-ui-flow-port"', self.seen))
        self.click("graphics-symbol", "timestamp", 2)


class PlaywrightAgent(Agent):
    """It reads a new page whole, which takes the fewest calls, or with `searches` only searches,
    which takes the fewest characters."""

    def __init__(self, who: Playwright, searches: bool) -> None:
        self.who, self.searches = who, searches

    def search(self, role: str, name: str) -> str:
        return super().search(role, name) if self.searches else self.who.read()

    def match(self, role: str, name: str) -> list[str]:
        # It gives a box's text after its ref, and keeps an icon's character in a name.
        loose = rf'{role}(?: "[^"\n]*)?[^\n]*?(?={re.escape(name)})[^\n]*'
        lines = [line for line in self.seen.splitlines() if name and re.search(loose, line)]
        # A field whose label is not tied to it has no name, and follows the label's text.
        after = rf": {re.escape(name)}\n *- {role}[^\n]*?\[ref=(\w+)\]"
        return (super().match(role, name) or re.findall(r"\[ref=(\w+)\]", "\n".join(lines))
                or re.findall(after, self.seen))

    def do(self, kind: str, **fields: Any) -> None:
        if kind == "click":
            self.who.call("browser_click", target=fields["ref"], doubleClick=fields["count"] == 2)
        elif kind == "set_value":
            self.who.call("browser_type", target=fields["ref"], text=fields["text"])
        elif kind == "key":
            self.who.call("browser_press_key", key=fields["keys"])
        else:
            self.who.wait_for(fields["text"])

    def go(self, url: str) -> None:
        self.who.go(url)
        self.seen = ""

    def upload(self, name: str) -> None:
        path = Path(self.who.home, "log.txt")
        path.write_text("trace\n")
        self.click("button", name)
        self.who.call("browser_file_upload", paths=[str(path)])

    def run(self, code: str) -> None:
        """Its outline has no ports and its drag takes no points, so these need code."""
        tool = next(name for name in self.who.client.tools() if "run_code" in name)
        self.who.call(tool, code=f"async page => {{ {code} }}")

    def drop(self, node: str, x: int) -> None:
        self.run(f"await page.locator('[data-palette-type={node}]').hover();"
                 f"await page.mouse.down(); await page.mouse.move({x}, 213, {{steps: 10}});"
                 "await page.waitForTimeout(200); await page.mouse.up()")

    def wire_and_open(self) -> None:
        self.run("await page.locator('.red-ui-flow-port-output').dragTo("
                 "page.locator('.red-ui-flow-port-input'));"
                 "await page.locator('rect.red-ui-flow-node').first().dblclick()")


Either = MayflyAgent | PlaywrightAgent
names = itertools.count()


def gitea(agent: Either, app: Any) -> None:
    name = f"ledger{next(names)}"
    agent.go(f"{app.url}/user/login")
    agent.fill("Username", app.user)
    agent.fill("Password", app.password)
    agent.click("button", "Sign In")
    agent.go(f"{app.url}/repo/create")
    agent.fill("Repository Name", name)
    agent.click("checkbox", "Initialize Repository")
    agent.click("button", "Create Repository")
    agent.go(f"{app.url}/ada/{name}/labels")
    agent.click("button", "New Label")
    agent.settle()
    agent.fill("Label name", "urgent")
    agent.fill("#", "#ee0701")
    agent.click("button", "Save")
    agent.go(f"{app.url}/ada/{name}/issues/new")
    agent.fill("Title", "Totals are wrong")
    agent.fill("Leave a comment", "- add two rows\n- look at the total")
    agent.upload("Drop files")
    agent.click("button", "Create Issue")
    agent.go(f"{app.url}/ada/{name}/_new/main")
    agent.fill("Name your file", "total.txt")
    agent.fill("Editor content", "417")
    agent.click("button", "Commit Changes")
    agent.settle()
    issue = app.get(f"/api/v1/repos/ada/{name}/issues/1")
    assert len(issue["assets"]) == 1 and app.get(f"/api/v1/repos/ada/{name}/labels")
    until(lambda: app.request("GET", f"/api/v1/repos/ada/{name}/raw/total.txt").body == b"417")


def jupyter(agent: Either, app: Any) -> None:
    name = f"totals{next(names)}"
    agent.go(f"{app.origin}/lab/workspaces/{name}?token={app.token}")
    agent.do("wait_for", text="Python 3")
    agent.click("(?:button|generic)", "Python 3")
    agent.do("wait_for", text="| Idle")
    agent.settle()
    agent.fill("", CODE)
    agent.do("key", keys="Shift+Enter")
    agent.do("wait_for", text="Total: 417")
    agent.click("menuitem", "File")
    agent.settle()
    agent.click("menuitem", "Rename Notebook")
    agent.settle()
    agent.fill("New Name", f"{name}.ipynb")
    agent.do("key", keys="Enter")
    agent.do("key", keys="Control+s")
    agent.settle()
    until(lambda: any("417" in path.read_text() for path in app.work.glob(f"{name}.ipynb")))


def node_red(agent: Either, app: Any) -> None:
    app.request("POST", "/flows", [])
    agent.go(app.url)
    agent.do("wait_for", text="Flow 1")
    agent.drop("inject", 400)
    agent.drop("debug", 700)
    agent.settle()
    agent.wire_and_open()
    agent.settle()
    agent.fill("Name", "Every morning")
    agent.click("button", "Done")
    agent.click("link", "Deploy")
    agent.do("wait_for", text="Successfully deployed")
    agent.settle()
    [inject] = [node for node in app.get("/flows") if node["type"] == "inject"]
    assert inject["name"] == "Every morning" and inject["wires"][0]

"""JupyterLab: write and run a function, rename, save and download the notebook, and fork."""

import json

import pytest

from harness import until
from harness.browsing import key, text
from harness.daemon import Session
from harness.journey import assert_asked_only
from harness.model import insert, wait_for

pytestmark = pytest.mark.timeout(400)

FUNCTION = ('import time\n\ndef total(rows):\n    for row in rows:\n        if row < 0:\n'
            '            raise ValueError("(")\n    return sum(rows)')
CALL = 'time.sleep(2)\nprint("Total:", total([400, 17]))'


def assert_is_the_notebook(notebook):
    function, call = notebook["cells"][:2]
    assert ["".join(cell["source"]) for cell in (function, call)] == [FUNCTION, CALL]
    assert "".join(call["outputs"][0]["text"]) == "Total: 417\n"


def test_a_notebook_is_written_run_saved_and_forked(jupyter, desktop):
    session = desktop(url=jupyter.url, grants=["files"])
    model = session.model

    model.act(model.press("Python 3", "button"), wait_for("| Idle"))
    model.act(model.fill("", FUNCTION), key("shift+Enter"))
    model.act(insert(CALL), key("shift+Enter"), wait_for("Total: 417"))
    model.act(model.press("File", "menuitem"))
    model.act(model.press("Rename Notebook"), wait_for("New Name"), text("totals\n"),
              {"type": "wait_for", "url": "totals.ipynb"}, key("ctrl+s"))
    saved = jupyter.work / "totals.ipynb"
    until(lambda: "417" in saved.read_text())
    assert_is_the_notebook(jupyter.get("/api/contents/totals.ipynb")["content"])

    model.act(model.press("File", "menuitem"))
    model.act(model.press("Download", "menuitem"))
    model.await_news("/home/guest/Downloads/totals.ipynb")
    assert_is_the_notebook(
        json.loads(session.request("GET", "/files/Downloads/totals.ipynb").ok().body))
    assert_asked_only(session, jupyter.host)

    with Session(session.daemon, session.request("POST", "/fork", {}, "owner").ok().json) as fork:
        fork.act(wait_for("Total: 417"))
        viewports = [each.request("GET", "/page").json["viewport"] for each in (session, fork)]
        assert viewports[0] == viewports[1]

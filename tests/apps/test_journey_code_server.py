"""code-server: open a file by the palette, edit and save it, run it, and preview Markdown."""

import pytest

from harness import until
from harness.browsing import key, text
from harness.journey import assert_asked_only
from harness.model import insert, wait_for

pytestmark = pytest.mark.timeout(400)

PROGRAM = ('def total(rows):\n    for row in rows:\n        if row < 0:\n'
           '            raise ValueError("(")\n    return sum(rows)\n\n\n'
           'print("Total:", total([400, 17]))\n')


def test_a_program_is_edited_and_run_and_notes_are_previewed(code_server, desktop):
    program = code_server.write("total.py", "print(0)\n")
    output = code_server.write("output.txt", "")
    code_server.write("notes.md", "# Ledger\n\nSome *stressed* words\n")
    session = desktop(url=code_server.url)
    model = session.model

    model.act(model.press("notes.md", "treeitem"), wait_for("*stressed*"))
    model.act(key("ctrl+p"), text("total.py"))
    model.act(model.press("total.py", "option"), wait_for("print(0)"))
    model.act(model.fill("total.py", PROGRAM), key("ctrl+s"))
    until(lambda: program.read_text() == PROGRAM)

    model.act(key("ctrl+grave"))
    model.act(model.press("Terminal 1", "textbox"), insert("python3 total.py >output.txt"),
              key("Enter"))
    until(lambda: output.read_text() == "Total: 417\n", 90)

    # An extension draws the preview, from a worker, in a frame inside a frame.
    model.act(model.press("notes.md", "treeitem"), wait_for("*stressed*"))
    model.act(key("F1"), text("Markdown: Open Preview to the Side"))
    model.act(model.press("Markdown: Open Preview to the Side", "option"),
              wait_for("Some stressed words"))
    assert_asked_only(session, code_server.host)

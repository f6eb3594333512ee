"""Download a table, add a sum to it in LibreOffice Calc, and upload the result."""

import pytest

from harness import until
from harness.browsing import key, text
from harness.journey import CALC, assert_asked_only
from harness.model import insert, wait_for

pytestmark = pytest.mark.timeout(400)

PAGE = """<a href=/sales.csv download>Get sales</a>
    <form method=post action=/result enctype=multipart/form-data>
    <label>Result <input type=file name=table></label><button>Send</button></form>"""
SALES = "item,amount\nbolts,400\nnuts,17\n"


def drag_title(top, bottom):
    return {"type": "drag", "path": [[640, top], [640, bottom]]}


def await_title(model, title):
    until(lambda: title in model.ok("exec", command="xwininfo -root -tree").text, 90)
    model.ok("screenshot")


def test_a_table_goes_through_calc_and_back(offline_site, desktop):
    offline_site.pages.update({
        "/": PAGE, "/result": "Received",
        "/sales.csv": lambda handler: handler.reply(SALES, headers={"Content-Type": "text/csv"})})
    session = desktop(url=offline_site.url, app=CALC, grants=["exec", "display", "files"])
    model = session.model

    model.await_news("Tip of the Day")
    model.act(key("Escape"))
    covered = model.call("act", actions=[model.press("Get sales")])
    assert covered.code == "ref_covered" and "LibreOffice Calc" in covered.text
    model.act(drag_title(8, 560), model.press("Get sales"))
    model.await_news("/home/guest/Downloads/sales.csv")

    # The window filled the screen, and shrank as it was dragged.
    model.act(drag_title(592, 40), key("ctrl+o"))
    model.await_news('"Open"')
    model.act(text("/home/guest/Downloads/sales.csv\n"))
    model.await_news("Text Import")
    model.act(key("Enter"))
    await_title(model, "sales.csv - LibreOffice Calc")
    model.act(key("ctrl+End"), key("Down"), key("F2"), insert("=SUM(B2:B3)"), key("Enter"),
              key("ctrl+s"))
    model.await_news("Confirm File Format")
    model.act(key("Enter"))
    until(lambda: "417" in model.ok("read_file", path="Downloads/sales.csv").text)

    model.act(drag_title(40, 600),
              {"type": "upload", "ref": model.find("Result"), "paths": ["Downloads/sales.csv"]},
              model.press("Send"), wait_for("Received"))
    assert (SALES + ",417\n").encode() in offline_site.wait_for("/result").body
    assert_asked_only(session, offline_site.host)

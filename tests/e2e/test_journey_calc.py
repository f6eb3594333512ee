"""LibreOffice Calc beside the browser, driven through MCP."""

import pytest

from harness import until
from harness.journey import CALC, assert_asked_only

pytestmark = pytest.mark.timeout(300)


def test_calc_opens_beside_the_browser(offline_site, desktop):
    offline_site.pages["/"] = "<a href=/sales.csv>Sales</a>"
    session = desktop(url=offline_site.url, app=CALC, grants=["exec", "display"])
    assert "Sales" in session.model.ok("read_page").text
    until(lambda: "LibreOffice Calc" in session.model.ok(
        "exec", command="xwininfo -root -tree").text, 90)
    assert_asked_only(session, offline_site.host)

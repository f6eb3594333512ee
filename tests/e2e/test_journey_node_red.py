"""Node-RED, driven through MCP."""

import pytest

from harness import until
from harness.journey import assert_asked_only

pytestmark = pytest.mark.timeout(300)


def test_node_red_opens(node_red, desktop):
    session = desktop(url=node_red.url)
    until(lambda: "Deploy" in session.model.ok("read_page").text, 90)
    assert_asked_only(session, node_red.host)

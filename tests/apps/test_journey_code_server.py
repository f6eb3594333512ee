"""code-server, driven through MCP."""

import pytest

from harness import until
from harness.journey import assert_asked_only

pytestmark = pytest.mark.timeout(300)


def test_code_server_opens(code_server, desktop):
    session = desktop(url=code_server.url)
    until(lambda: "Explorer" in session.model.ok("read_page").text, 90)
    assert_asked_only(session, code_server.host)

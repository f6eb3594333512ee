"""Gitea, driven through MCP."""

import pytest

from harness import until
from harness.journey import assert_asked_only

pytestmark = pytest.mark.timeout(300)


def test_gitea_opens(gitea, desktop):
    session = desktop(url=gitea.url)
    until(lambda: "Sign In" in session.model.ok("read_page").text, 90)
    assert_asked_only(session, gitea.host)

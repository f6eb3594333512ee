"""JupyterLab, driven through MCP."""

import pytest

from harness import until
from harness.journey import assert_asked_only

pytestmark = pytest.mark.timeout(300)


def test_jupyter_opens(jupyter, desktop):
    session = desktop(url=jupyter.url)
    until(lambda: "Python 3" in session.model.ok("read_page").text, 90)
    assert_asked_only(session, jupyter.host)

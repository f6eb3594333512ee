import pytest

from harness.daemon import Daemon
from harness.sanitizers import pytest_runtest_makereport  # noqa: F401
from harness.site import Site


@pytest.fixture(scope="session")
def daemon():
    with Daemon() as running:
        yield running


@pytest.fixture
def site():
    with Site() as running:
        yield running

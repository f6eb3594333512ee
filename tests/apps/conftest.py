from harness.journey import (  # noqa: F401
    code_server, desktop, gitea, journey_round, jupyter, offline, pytest_generate_tests)
from harness.sanitizers import pytest_runtest_makereport  # noqa: F401

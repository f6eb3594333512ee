"""A pytest hook that fails a test in whose output any program left a sanitizer's report.

A program that a test starts shares its standard error, and a daemon's log is printed when it
stops. With MAYFLY_GUEST_LOG that log also has what the programs in the sandbox said.
"""

import re

import pytest

REPORT = re.compile(r"(Address|Leak|UndefinedBehavior)Sanitizer|: runtime error: ")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    output = "".join(text for title, text in report.sections if title.endswith(report.when))
    if found := REPORT.search(output):
        report.outcome = "failed"
        start = max(found.start() - 200, 0)
        report.longrepr = "A sanitizer reported:\n" + output[start:][:6000]

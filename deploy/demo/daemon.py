"""A daemon of the demo's own, and a small client for its public API."""

import http.client
import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

T = TypeVar("T")
PATIENCE_S = 60


class DemoError(Exception):
    """`status` is the HTTP status, if the daemon refused a request."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


def until(probe: Callable[[], T | None], what: str, timeout_s: float = PATIENCE_S) -> T:
    """The first true value of probe()."""
    deadline = time.monotonic() + timeout_s
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise DemoError(f"gave up waiting for {what}")
        time.sleep(0.2)
    return value


@dataclass(frozen=True)
class Client:
    """Calls the routes under `url` with one token."""

    url: str
    token: str

    def call(self, method: str, path: str = "", body: object = None) -> Any:
        url = urlsplit(self.url + path)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        connection = http.client.HTTPConnection(url.netloc, timeout=2 * PATIENCE_S)
        try:
            connection.request(method, url.path, None if body is None else json.dumps(body),
                               headers)
            response = connection.getresponse()
            reply = json.load(response)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise DemoError(f"the daemon did not answer: {error}") from error
        finally:
            connection.close()
        if response.status >= 400:
            raise DemoError(reply["error"]["message"], response.status)
        return reply


@contextmanager
def serve(mayfly: str) -> Iterator[Client]:
    """Runs a daemon on a free port, apart from any that the user has, and yields its owner."""
    with tempfile.TemporaryDirectory(prefix="mayfly-demo-") as folder:
        log, state = Path(folder, "log"), Path(folder, "state")
        endpoint = state / "endpoint.json"
        with log.open("wb") as output:
            # Out of the terminal's reach: after Ctrl-C it still has a session to close.
            process = subprocess.Popen(
                [mayfly, "serve", "--listen", "127.0.0.1:0", "--state-dir", str(state)],
                stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True)
        try:
            until(lambda: endpoint.exists() or process.poll() is not None, "the daemon")
            if not endpoint.exists():
                raise DemoError(f"the daemon did not start:\n{log.read_text().strip()}")
            found = json.loads(endpoint.read_text())
            yield Client(found["url"], found["token"])
        finally:
            process.terminate()
            process.wait()

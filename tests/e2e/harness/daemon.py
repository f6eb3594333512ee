"""A real daemon on a free port, and its public API."""

import http.client
import io
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from PIL import Image

from . import MAYFLY, host, until


class Reply:
    def __init__(self, response):
        self.status = response.status
        self.headers = response.headers
        self.body = response.read()

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def error(self):
        return self.status, self.json["error"]["code"]

    @property
    def message(self):
        return self.json["error"]["message"]

    def ok(self):
        assert self.status < 300, f"{self.status}: {self.body[:2000]!r}"
        return self


class Daemon:
    """`wrapper` is a command that runs the daemon, for example as another user."""

    def __init__(self, *flags, wrapper=(), env=None, program=MAYFLY, state=None):
        self.folder = Path(tempfile.mkdtemp(prefix="mayfly-test-"))
        self.state = Path(state or self.folder / "state")
        self.log = self.folder / "log"
        self.command = [*wrapper, program, "serve", "--state-dir", self.state, *flags]
        self.env = env
        self.port = 0
        self.start()

    def start(self):
        endpoint = self.state / "endpoint.json"
        endpoint.unlink(missing_ok=True)
        listen = [] if "--listen" in self.command else ["--listen", f"127.0.0.1:{self.port}"]
        with open(self.log, "ab") as log:
            self.process = subprocess.Popen(
                self.command + listen, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                env=self.env)
        until(lambda: endpoint.exists() or self.process.poll() is not None)
        assert endpoint.exists(), self.log.read_text()
        found = json.loads(endpoint.read_text())
        self.url, self.token = found["url"], found["token"]
        self.port = urlsplit(self.url).port

    def stop(self):
        if self.process.poll() is not None:
            self.start()  # only a daemon can close the sessions that outlived the last one
        for session in self.request("GET", "/v1/sessions").ok().json["sessions"]:
            self.request("DELETE", f"/v1/sessions/{session['id']}")
        pool = host.below(self.process.pid) if "--pool" in self.command else []
        self.process.terminate()
        self.process.wait(30)
        until(lambda: not host.still_running(pool))  # it ends after its daemon
        print(self.log.read_text())
        shutil.rmtree(self.folder)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()

    def connect(self):
        return http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=110)

    def send(self, method, path, body=None, token=None, headers=None):
        """Sends a request and returns its connection. `token=False` sends no token."""
        headers = dict(headers or {})
        if token is not False:
            headers["Authorization"] = f"Bearer {token or self.token}"
        if isinstance(body, (dict, list)):
            body = json.dumps(body).encode()
            headers.setdefault("Content-Type", "application/json")
        connection = self.connect()
        connection.request(method, path, body, headers)
        return connection

    def request(self, *args, **options):
        connection = self.send(*args, **options)
        try:
            return Reply(connection.getresponse())
        finally:
            connection.close()

    def open(self, **spec):
        return Session(self, self.request("POST", "/v1/sessions", spec).ok().json)

    def cli(self, *args, env=None, **options):
        env = {**os.environ, "MAYFLY_STATE_DIR": str(self.state), **(env or {})}
        options = {"capture_output": True, "text": True, "timeout": 100, **options}
        return subprocess.run([MAYFLY, *args], env=env, **options)


class Session:
    def __init__(self, daemon, opened):
        self.daemon = daemon
        self.opened = opened
        self.id = opened["id"]
        self.path = f"/v1/sessions/{self.id}"
        self.tokens = {**opened["tokens"], "owner": daemon.token}

    def send(self, method, path="", body=None, role="agent", **options):
        return self.daemon.send(method, self.path + path, body, self.tokens[role], **options)

    def request(self, method, path="", body=None, role="agent", **options):
        return self.daemon.request(method, self.path + path, body, self.tokens[role], **options)

    def status(self, role="owner"):
        return self.request("GET", role=role).ok().json

    def act(self, *actions, **options):
        """Runs a batch as the agent. Every action must succeed."""
        reply = self.request("POST", "/actions", {"actions": actions, **options}).ok().json
        assert [result["ok"] for result in reply["results"]] == [True] * len(actions), reply
        return reply

    def screenshot(self, query=""):
        return Image.open(io.BytesIO(self.request("GET", f"/screenshot?{query}").ok().body))

    def events(self, kind=None):
        lines = self.request("GET", "/events", role="owner").ok().body.splitlines()
        return [event for event in map(json.loads, lines) if kind in (None, event["type"])]

    def close(self):
        return self.request("DELETE", role="owner")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

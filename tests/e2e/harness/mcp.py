"""The official MCP clients, over either transport."""

import base64
import io
import json
import subprocess
from pathlib import Path

from PIL import Image

from .node import install_packages

HERE = Path(__file__).parent
STATELESS = "2026-07-28"


class Result:
    def __init__(self, result):
        self.raw = result
        self.text = result["content"][0]["text"]
        self.code = result["_meta"]["mayfly/error"] if result.get("isError") else None

    @property
    def image(self):
        return Image.open(io.BytesIO(base64.b64decode(self.raw["content"][1]["data"])))

    def __repr__(self):
        return f"<{self.code}: {self.text[:1000]}>"


class Client:
    """`era` is "stateless", "handshake" or "sdk". Give `url` and `headers`, or `server`."""

    def __init__(self, era, stderr=None, **transport):
        install_packages()
        self.process = subprocess.Popen(
            ["node", HERE / "mcp_client.js", json.dumps({"era": era, **transport})],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr, text=True)
        self.seen = ""
        self.version = self.read().get("version")

    @classmethod
    def http(cls, daemon, token, era="stateless", spec=None):
        headers = {"Authorization": f"Bearer {token}"}
        if spec is not None:
            headers["Mayfly-Spec"] = json.dumps(spec)
        return cls(era, url=daemon.url + "/mcp", headers=headers)

    def order(self, order):
        print(json.dumps(order), file=self.process.stdin, flush=True)

    def read(self):
        line = self.process.stdout.readline()
        self.seen += line
        return json.loads(line)

    def outcome(self):
        while "progress" in (message := self.read()):
            pass
        return message

    def tools(self):
        self.order("list")
        return {tool["name"]: tool for tool in self.outcome()["result"]["tools"]}

    def start(self, name, **arguments):
        self.order({"name": name, "arguments": arguments})

    def finish(self):
        outcome = self.outcome()
        assert "result" in outcome, outcome
        return Result(outcome["result"])

    def call(self, name, **arguments):
        self.start(name, **arguments)
        return self.finish()

    def ok(self, name, **arguments):
        result = self.call(name, **arguments)
        assert result.code is None, result
        return result

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.communicate(timeout=60)


def message(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def call(daemon, token, name, spec=None, **arguments):
    """One call with no client to start, in a handshake revision."""
    headers = {} if spec is None else {"Mayfly-Spec": json.dumps(spec)}
    body = message("tools/call", name=name, arguments=arguments)
    return Result(daemon.request("POST", "/mcp", body, token, headers).ok().json["result"])

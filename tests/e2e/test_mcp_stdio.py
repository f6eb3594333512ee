"""`mayfly mcp`."""

import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager

import pytest

from harness import MAYFLY, ROOT, until
from harness.cli import Cli
from harness.mcp import STATELESS, Client, Result, message


def sessions(daemon):
    return daemon.request("GET", "/v1/sessions?label=mcp").ok().json["sessions"]


class Server:
    """The bare pipes, for what a client library would hide."""

    def __init__(self, process):
        self.process = process

    def send(self, *messages):
        for sent in messages:
            print(sent if isinstance(sent, str) else json.dumps(sent), file=self.process.stdin,
                  flush=True)

    def read(self):
        return json.loads(self.process.stdout.readline())

    def call(self, name, **arguments):
        self.send(message("tools/call", "call", name=name, arguments=arguments))
        reply = self.read()
        assert reply["id"] == "call"
        return Result(reply["result"])


@contextmanager
def serving(folder, state, *flags):
    cli = Cli(folder, MAYFLY_STATE_DIR=state)
    with cli.running("mcp", "--label", "mcp=1", *flags, stdin=subprocess.PIPE) as process:
        yield Server(process)


def test_the_example_settings_start_a_daemon_and_a_desktop_and_leave_no_desktop(tmp_path, site):
    site.pages["/"] = "<h1>Welcome</h1>"
    cli = Cli(tmp_path, MAYFLY_STATE_DIR=tmp_path / "state")
    server = json.loads((ROOT / "examples/mcp/mcp.json").read_text())["mcpServers"]["mayfly"]
    server["env"] = {**cli.env, "PATH": f"{MAYFLY.parent}:{os.environ['PATH']}"}
    endpoint = tmp_path / "state/endpoint.json"
    try:
        with open(tmp_path / "stderr", "w") as log, Client("sdk", log, server=server) as model:
            assert "act" in model.tools() and not endpoint.exists()
            assert "It may reach: public" in model.ok("status").text
            cli.ok("allow", site.host)
            assert model.ok("navigate", url=site.url).image.size == (1280, 800)
            assert 'heading "Welcome"' in model.ok("read_page").text
            link = cli.json("status")["viewer_url"]
        until(lambda: cli.json("ls")["sessions"] == [])
        assert link in (tmp_path / "stderr").read_text()
        assert not re.search(r"mf\.\w+\.|/view/", model.seen)
    finally:
        if endpoint.exists():
            cli.run("close", "--all")
            os.kill(json.loads(endpoint.read_text())["pid"], signal.SIGTERM)


@pytest.mark.parametrize("era, version", [("stateless", STATELESS), ("handshake", "2025-11-25")])
def test_each_era_drives_a_desktop_under_the_flags(daemon, site, era, version):
    site.pages["/"] = "<form method=post action=/login><input name=pw autofocus></form>"
    secret = f"name=pw,env=PW,host={site.host},path=/login,field=pw"
    env = {"MAYFLY_STATE_DIR": str(daemon.state), "PW": "s3same"}
    server = {"command": str(MAYFLY), "env": env,
              "args": ["mcp", site.url, "--grant", "files", "--secret", secret, "--label", "mcp=1"]}
    with Client(era, server=server) as model:
        assert model.version == version
        assert {"read_file", "exec", "open_desktop"} & set(model.tools()) == {"read_file"}
        assert sessions(daemon) == []
        placeholder = re.search(r'"pw", type (\S+)', model.ok("status").text)[1]
        model.ok("act", actions=[{"type": "type", "text": placeholder + "\n"}])
        assert site.wait_for("/login").body == b"pw=s3same"
        assert model.call("exec", command="true").code == "grant_required"
    assert "s3same" not in model.seen
    until(lambda: sessions(daemon) == [])


def test_with_no_browser_to_start_the_model_is_asked_once_to_invite_the_user(daemon, tmp_path):
    with serving(tmp_path, daemon.state, "--app", "xterm", "--view") as server:
        first, second = server.call("screenshot"), server.call("screenshot")
        invitation = first.raw["content"][-1]["text"]
        assert f"`mayfly view --review {sessions(daemon)[0]['id']}`" in invitation
        assert "mf." not in invitation and first.image.size == (1280, 800)
        assert len(second.raw["content"]) == len(first.raw["content"]) - 1


def test_an_expired_desktop_is_replaced_but_one_that_a_person_closed_is_not(daemon, tmp_path):
    with serving(tmp_path, daemon.state, "--app", "xterm") as server:
        assert server.call("status").code is None
        first = "/v1/sessions/" + sessions(daemon)[0]["id"]
        daemon.request("PATCH", first, {"ttl_s": 1}).ok()
        until(lambda: daemon.request("GET", first + "/receipt").status == 200)
        told = server.call("act", actions=[{"type": "type", "text": "stale"}])
        assert told.code == "expired" and "fresh one" in told.text
        assert server.call("screenshot").code is None
        [second] = sessions(daemon)
        assert second["actions"] == 0

        server.send(message("tools/call", name="ask_person", arguments={"message": "?"}))
        until(lambda: sessions(daemon)[0]["pending_approvals"])
        daemon.request("DELETE", "/v1/sessions/" + second["id"]).ok()
        assert Result(server.read()["result"]).code == "closed"
        assert [server.call("screenshot").code for _ in range(2)] == ["closed"] * 2
        assert sessions(daemon) == []


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT])
def test_a_call_can_be_cancelled_and_a_signal_closes_the_desktop(daemon, tmp_path, ending):
    def asking():
        return [id for found in sessions(daemon) for id in found["pending_approvals"]]

    ask = {"name": "ask_person", "arguments": {"message": "?"}}
    with serving(tmp_path, daemon.state, "--app", "xterm") as server:
        server.send(message("tools/call", 1, **ask))
        until(asking)
        server.send(message("ping", 2))
        assert server.read()["id"] == 2
        server.send({"jsonrpc": "2.0", "method": "notifications/cancelled",
                     "params": {"requestId": 1}})
        until(lambda: not asking())
        assert server.call("status").code is None

        server.send(message("tools/call", 3, **ask, _meta={"progressToken": "p"}))
        assert server.read()["params"]["progressToken"] == "p"
        server.process.send_signal(ending)
        assert server.process.wait(60) == 0
        assert sessions(daemon) == []


def test_bad_lines_get_errors_and_need_no_daemon(tmp_path):
    with serving(tmp_path, tmp_path / "state") as server:
        server.send("{", "", "7", " " * (5 << 20) + "{}", message("tools/call", 4, name="nothing"))
        assert [server.read()["error"]["code"] for _ in range(4)] == [
            -32700, -32600, -32600, -32602]
        server.send([message("ping", 5), message("resources/list", 6)])
        assert [reply["id"] for reply in server.read()] == [5, 6]
        assert server.process.communicate()[0] == "" and server.process.returncode == 0
    assert not (tmp_path / "state").exists()
    done = Cli(tmp_path).run("mcp", "--json", "--spec", "-")
    assert (done.returncode, done.stdout) == (2, "")


def test_a_desktop_that_cannot_open_is_explained_to_the_model(daemon, tmp_path):
    with serving(tmp_path, daemon.state, "--grant", "everything") as server:
        result = server.call("screenshot")
        assert result.code and "grants" in result.text and "Tell the user" in result.text


@pytest.mark.parametrize("variable", ["XDG_STATE_HOME", "MAYFLY_STATE_DIR"])
def test_the_user_finds_the_desktop_of_a_server_that_has_only_codexs_environment(
        tmp_path, variable):
    bare = Cli(tmp_path)
    user = bare.but(**{variable: tmp_path / "elsewhere"})
    try:
        with user.running("view", "--wait", "--print") as waiting, \
                bare.running("mcp", "--app", "xterm", stdin=subprocess.PIPE) as process:
            assert Server(process).call("status").code is None
            status = bare.json("status")
            assert status["id"] in waiting.communicate(timeout=60)[0]
            user.ok("allow", status["id"][:8], "example.com")
            assert user.json("status")["network"]["allow"] == ["example.com"]
            user.run("close", "--all")
            assert bare.json("status")["state"] == "running"
        bare.ok("open", "--app", "xterm")
        assert "no daemon serves" in user.fails("status")
    finally:
        bare.run("close", "--all")
        bare.run("stop")

"""The snippets of the README and of CONTRIBUTING.md, as written but for the site's address."""

import json
import os
import re
import signal
import subprocess

import pytest
from PIL import Image

from harness import BUILD, MAYFLY, ROOT, until
from harness.cli import Cli
from harness.mcp import Client
from harness.node import run_node
from harness.vendors import member

PAGE = """<title>Field</title><input style="position: fixed; inset: 0; width: 100%; height: 100%"
    oninput="fetch('/report', {method: 'POST', body: JSON.stringify(value)})">"""


@pytest.fixture
def snippet(site):
    site.pages["/"] = PAGE

    def find(page, words):
        blocks = re.findall(r"^```\w+\n(.*?)^```$", (ROOT / page).read_text(), re.M | re.S)
        [found] = [block for block in blocks if words in block]
        return found.replace("localhost:3000", site.host)
    return find


@pytest.fixture
def cli(tmp_path):
    cli = Cli(tmp_path, MAYFLY_STATE_DIR=tmp_path / "state",
              PATH=f"{MAYFLY.parent}:{os.environ['PATH']}")
    yield cli
    cli.run("close", "--all")
    cli.ok("stop")


def bash(cli, script):
    return subprocess.run(["bash", "-ec", script], cwd=cli.folder, env=cli.env, text=True,
                          stdout=subprocess.PIPE, check=True, timeout=100).stdout


def test_the_mcp_settings_give_a_model_the_site(snippet, cli):
    server = json.loads(snippet("README.md", "mcpServers"))["mcpServers"]["mayfly"]
    with Client("sdk", server={**server, "env": cli.env}) as model:
        assert "Title: Field" in model.ok("read_page").text


def test_the_javascript_runs_a_models_calls(snippet, site, daemon, monkeypatch):
    monkeypatch.setenv("MAYFLY_STATE_DIR", str(daemon.state))
    content = [member("left_click", coordinate=[600, 400]), member("type", text="Zoë")]
    model = f"const askModel = async (tools) => ({{ content: tools[0] && {json.dumps(content)} }});"
    shown = run_node(model + snippet("README.md", "runCalls") + "console.log(results.length)")
    assert shown == "2\n"
    until(lambda: "Zoë" in site.reports())


def test_the_shell_commands_type_and_take_a_picture(snippet, site, cli):
    *driving, closing = snippet("README.md", "mayfly click").splitlines(keepends=True)
    bash(cli, "".join(driving))
    until(lambda: "héllo 図書館" in site.reports())
    assert "key is destroyed" in bash(cli, closing)
    assert Image.open(cli.folder / "screen.png").size == (1280, 800)


def test_each_way_to_debug_a_session_shows_what_it_says(snippet, tmp_path):
    while_open = {
        "mayfly doctor": "can run sessions",
        "tail -f $MAYFLY_STATE_DIR/sessiond.log": "sessiond",
        "mayfly log -f --all": "GET localhost",
        "mayfly shot": ".png",
        "mayfly page": "textbox",
        "mayfly exec sh -c 'ls -la; env'": "HOME=/home/guest",
        "ps -eH": "mayfly-keeper"}
    afterwards = {"mayfly verify last": "(closed)", "mayfly replay last": "#token="}
    table = (ROOT / "CONTRIBUTING.md").read_text().split("| To see |")[1].split("\n\n")[0]
    assert re.findall(r"`(\S+ [^`]+)`(?=[ ,:])", table) == [*while_open, *afterwards]

    (tmp_path / "build").symlink_to(BUILD)
    cli = Cli(tmp_path, TMPDIR=tmp_path)

    def check(commands):
        for command, words in commands.items():
            with subprocess.Popen(["bash", "-c", command], cwd=tmp_path, env=cli.env, text=True,
                                  stdout=subprocess.PIPE, start_new_session=True) as process:
                found = any(words in line for line in process.stdout)
                os.killpg(process.pid, signal.SIGTERM)
            assert found, command

    try:
        bash(cli, snippet("CONTRIBUTING.md", "MAYFLY_GUEST_LOG"))
        [state] = tmp_path.glob("tmp.*")
        cli = cli.but(MAYFLY_STATE_DIR=state, PATH=f"{MAYFLY.parent}:{os.environ['PATH']}")
        check(while_open)
        cli.ok("close")
        check(afterwards)
    finally:
        for state in tmp_path.glob("tmp.*"):
            cli.but(MAYFLY_STATE_DIR=state).run("close", "--all")
            cli.but(MAYFLY_STATE_DIR=state).run("stop")

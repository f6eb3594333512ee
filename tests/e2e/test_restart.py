"""A restart of the daemon loses no question that waits for a person, whoever asked it."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import MAYFLY, ROOT, until
from harness.cli import Cli
from harness.daemon import Daemon, Session
from harness.faults import restart
from harness.mcp import Client, call

SPEC = {"app": ["xterm"], "grants": ["exec", "files"],
        "approve": [{"action": "exec"}, {"action": "files"}, {"action": "click"}]}
ASK = {"type": "ask_human", "message": "Which size?"}
COMMAND = ["sh", "-c", "echo Large"]
CALL = {"type": "tool_use", "id": "1", "name": "computer",
        "input": {"action": "left_click", "coordinate": [5, 5]}}


def python(code):
    return [sys.executable, "-B", "-c", f"import mayfly; print(mayfly.Mayfly().session().{code})"]


def node(code):
    return ["node", "--input-type=module", "--eval",
            f"import {{ Mayfly }} from '{ROOT}/clients/typescript/src/index.js';"
            f"console.log(JSON.stringify(await new Mayfly().session().{code}))"]


#: Each caller's command, and what it prints once it has been allowed.
QUESTIONS = {
    "python": (python(f"act({ASK})"), "Large"),
    "node": (node(f"act({ASK})"), "Large"),
    "cli": ([MAYFLY, "--json", "do", json.dumps(ASK)], "Large"),
}
HELD = {
    "python exec": (python(f"exec({COMMAND})"), "Large"),
    "node exec": (node(f"exec({COMMAND})"), "Large"),
    "cli exec": ([MAYFLY, "exec", "--", *COMMAND], "Large"),
    "python upload": (python("write_file('a', 'Large')"), "'size': 5"),
    "node upload": (node("writeFile('b', 'Large')"), '"size":5'),
    "cli upload": ([MAYFLY, "--json", "put", "five", "c"], "5"),
    "python model": (python(f"run_calls('anthropic', [{CALL}])"), "'halted': None"),
    "node model": (node(f"runCalls('anthropic', [{CALL}])"), '"halted":null'),
}


@pytest.fixture(scope="module")
def daemon():
    with Daemon() as running:
        yield running


@pytest.fixture(scope="module")
def session(daemon):
    with daemon.open(**SPEC) as opened:
        yield opened


@pytest.fixture
def start(session, tmp_path):
    """Starts a caller with the agent's token, and waits until its approval is pending."""
    (tmp_path / "five").write_text("Large")
    env = Cli(tmp_path, MAYFLY_STATE_DIR=session.daemon.state, MAYFLY_SESSION=session.id,
              MAYFLY_TOKEN=session.tokens["agent"], PYTHONPATH=ROOT / "clients/python").env
    started = []

    def run(command):
        before = len(waiting(session))
        started.append(subprocess.Popen(command, cwd=tmp_path, env=env, text=True,
                                        stdout=subprocess.PIPE, stderr=subprocess.STDOUT))
        until(lambda: len(waiting(session)) > before or started[-1].poll() is not None)
        assert started[-1].poll() is None, started[-1].communicate()
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.wait()
        process.stdout.close()
    session.request("DELETE", "/takeover", role="owner")
    until(lambda: not waiting(session))


def waiting(session):
    return session.status()["pending_approvals"]


def asked(session):
    return len(session.request("GET", "/approvals", role="owner").json["approvals"])


def allow(session, ids):
    for id in ids:
        decision = {"decision": "allow", "answer": "Large"}
        session.request("POST", f"/approvals/{id}", decision, role="owner").ok()


def assert_prints(process, expected):
    said = process.communicate(timeout=60)[0]
    assert process.returncode == 0 and expected in said, said


@pytest.mark.parametrize("caller", QUESTIONS)
def test_a_question_outlasts_the_daemon_in_a_takeover_or_not(session, start, caller):
    command, expected = QUESTIONS[caller]
    process, ids, count = start(command), waiting(session), asked(session)
    session.daemon.process.terminate()
    session.daemon.process.wait()
    time.sleep(3.2 if caller == "python" else 0.2)  # past the SDKs' linger_ms
    session.daemon.port = 0  # so it comes back on another
    session.daemon.start()
    session.request("POST", "/takeover", role="review").ok()
    restart(session.daemon)
    allow(session, ids)
    time.sleep(0.6)  # for the repeat to come while the person has the desktop
    session.request("DELETE", "/takeover", role="review").ok()
    assert_prints(process, expected)
    assert asked(session) == count


def test_what_a_rule_holds_outlasts_the_daemon_and_is_asked_once(session, start):
    *together, last = HELD.values()  # batches take turns, so the last cannot wait with the others
    for group in together, [last]:
        processes = [(start(command), expected) for command, expected in group]
        ids, count = waiting(session), asked(session)
        restart(session.daemon)
        allow(session, ids)
        for process, expected in processes:
            assert_prints(process, expected)
        assert asked(session) == count
    assert len(session.events("exec")) == 3


def test_a_models_call_that_was_allowed_is_not_reported_as_stopped_by_a_later_takeover(session):
    def send():
        return session.request("POST", "/anthropic", {"calls": [CALL]},
                               headers={"Idempotency-Key": "turn"}).ok().json

    with ThreadPoolExecutor() as pool:
        first = pool.submit(send)
        allow(session, until(lambda: waiting(session)))
        assert first.result()["halted"] is None
    session.request("POST", "/takeover", role="review").ok()
    again = send()
    session.request("DELETE", "/takeover", role="review").ok()
    assert again["halted"] is None


@pytest.mark.parametrize("caller", ["cli", "cli exec", "python exec", "node model"])
def test_a_caller_that_dies_still_withdraws_its_question(session, start, caller):
    start({**QUESTIONS, **HELD}[caller][0]).kill()
    until(lambda: not waiting(session), 8)


def test_a_held_command_runs_only_for_its_caller_and_a_takeover_withdraws_it(session):
    def send(key):
        return session.send("POST", "/exec", {"argv": COMMAND}, headers={"Idempotency-Key": key})

    count = len(session.events("exec"))
    lost = [send("first")]
    first = until(lambda: waiting(session))
    lost.append(send("second"))
    until(lambda: len(waiting(session)) == 2)
    restart(session.daemon)
    allow(session, first)
    assert len(session.events("exec")) == count
    assert json.load(send("first").getresponse())["stdout"] == "Large\n"
    lost.append(send("first"))  # one decision serves one request
    until(lambda: len(waiting(session)) == 2)
    session.request("POST", "/takeover", role="review").ok()
    assert waiting(session) == []
    session.request("DELETE", "/takeover", role="review").ok()


def test_a_command_that_was_running_is_not_sent_again(session, start):
    process = start(python("exec(['sh', '-c', 'echo >> runs; sleep 60'])"))
    count = len(session.events("exec"))
    allow(session, waiting(session))
    until(lambda: len(session.events("exec")) > count)
    restart(session.daemon)
    assert "ConnectionError" in process.communicate(timeout=60)[0]
    assert len(session.events("exec")) == count + 1 and not waiting(session)


def test_an_mcp_client_that_asks_again_over_http_gets_the_same_question(session):
    def ask():
        return call(session.daemon, session.tokens["agent"], "ask_person", message="Which size?")

    with ThreadPoolExecutor() as pool:
        lost = pool.submit(ask)
        ids, count = until(lambda: waiting(session)), asked(session)
        restart(session.daemon)
        assert lost.exception() and waiting(session) == ids
        again = pool.submit(ask)
        time.sleep(1)  # nothing shows that the repeat has come
        allow(session, ids)
        assert "Large" in again.result().text and asked(session) == count


def test_mayfly_mcp_waits_out_a_restart_in_a_takeover(daemon, tmp_path):
    server = {"command": str(MAYFLY), "args": ["mcp", "--app", "xterm", "--label", "mcp=1"],
              "env": Cli(tmp_path, MAYFLY_STATE_DIR=daemon.state).env}
    with Client("sdk", server=server) as model:
        model.ok("status")
        [opened] = daemon.request("GET", "/v1/sessions?label=mcp").json["sessions"]
        session = Session(daemon, {**opened, "tokens": {}})
        model.start("ask_person", message="Which size?")
        ids = until(lambda: waiting(session))
        session.request("POST", "/takeover", role="owner").ok()
        restart(daemon)
        allow(session, ids)
        session.request("DELETE", "/takeover", role="owner").ok()
        assert "Their answer: Large" in model.finish().text and asked(session) == 1

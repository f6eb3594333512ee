"""The `exec` grant."""

import base64
import json

import pytest

from harness import until
from harness.guest import PLAIN, daemon_of, run, shell


@pytest.fixture(scope="module", params=["root", "user"])
def session(request):
    with daemon_of(request.param) as daemon, daemon.open(grants=["exec"], **PLAIN) as opened:
        yield opened


def is_running(session, pattern):
    return run(session, "pgrep", "-xf", pattern)["exit_code"] == 0


def test_a_command_gets_its_input_and_returns_both_outputs_and_its_code(session):
    reply = run(session, "sh", "-c", 'cat; printf "$A $PWD" >&2; exit 3', stdin="héllo\n",
                env={"A": "b c"}, cwd="Downloads")
    assert reply == {"exit_code": 3, "stdout": "héllo\n", "stderr": "b c /home/guest/Downloads",
                     "timed_out": False, "truncated": False}
    assert run(session, "sh", "-c", "kill -TERM $$")["exit_code"] == 143


def test_arguments_are_data(session):
    words = ["--bind", "$(id)", "a b", "", "*"]
    assert run(session, "printf", "%s|", *words)["stdout"] == "|".join(words) + "|"


def test_a_missing_program_is_named(session):
    reply = run(session, "ls -l")
    assert reply["exit_code"] == 127
    assert "ls -l" in reply["stderr"] and '"sh", "-c"' in reply["stderr"]


def test_base64_carries_every_byte_and_text_replaces_bad_ones(session):
    data = base64.b64encode(bytes(range(256)) * 999).decode()
    assert run(session, "cat", stdin=data, encoding="base64")["stdout"] == data
    assert run(session, "printf", r"a\377\0b")["stdout"] == "a\ufffd\ufffdb"


@pytest.mark.parametrize("body, named", [
    ({}, "argv"), ({"argv": []}, "argv"), ({"argv": "ls"}, "argv"),
    ({"argv": ["ls"], "timeout": 5}, "timeout_ms"), ({"argv": ["ls"], "env": {"A": 1}}, "env"),
    ({"argv": ["ls"], "encoding": "base64", "stdin": "not base64"}, "stdin")])
def test_bad_arguments_are_refused_by_name(session, body, named):
    reply = session.request("POST", "/exec", body)
    assert reply.status == 400 and named in reply.message


def test_output_past_the_limit_is_cut_and_the_command_finishes(session):
    reply = run(session, "sh", "-c", "head -c 5000000 /dev/zero | tr '\\0' x; echo end >&2")
    assert (len(reply["stdout"]), reply["stderr"], reply["truncated"]) == (1 << 20, "end\n", True)
    assert run(session, "printf", "aé", max_output=2)["stdout"] == "a"


def test_a_timeout_kills_all_that_the_command_started_and_nothing_else(session):
    shell(session, "sleep 701 &")
    line = "(setsid sleep 702 &); echo so far; sleep 703"
    reply = run(session, "sh", "-c", line, timeout_ms=2000)
    assert (reply["exit_code"], reply["timed_out"], reply["stdout"]) == (124, True, "so far\n")
    assert not is_running(session, "sleep 70[23]")
    assert is_running(session, "sleep 701")


def test_a_background_process_goes_on_printing_until_a_later_command_stops_it(session):
    pid = shell(session, "(until [ -e go ]; do sleep .05; done; head -c 999999 /dev/zero"
                         " && touch printed && exec sleep 704) & echo $!")
    shell(session, "touch go")
    until(lambda: is_running(session, "sleep 704"))
    shell(session, f"rm go printed; kill {pid}")
    until(lambda: not is_running(session, "sleep 704"))


def test_streamed_output_arrives_while_the_command_runs(session):
    line = r"printf 'a\303'; until [ -e on ]; do sleep .05; done; printf '\251'; seq 400000; exit 5"
    connection = session.send("POST", "/exec", {"argv": ["sh", "-c", line], "stream": True})
    response = connection.getresponse()
    assert json.loads(response.readline()) == {"stdout": "a"}
    shell(session, "touch on")
    *output, last = map(json.loads, response.read().splitlines())
    connection.close()
    numbers = "".join(f"{n + 1}\n" for n in range(400000))
    assert "".join(part["stdout"] for part in output) == "é" + numbers
    assert last["exit_code"] == 5


@pytest.mark.parametrize("stream", [False, True])
def test_a_command_ends_when_its_caller_leaves(session, stream):
    connection = session.send("POST", "/exec", {"argv": ["sleep", "705"], "stream": stream})
    until(lambda: is_running(session, "sleep 705"))
    connection.close()
    until(lambda: not is_running(session, "sleep 705"))


def test_a_command_that_kills_all_it_can_spares_the_desktop(session):
    assert run(session, "sh", "-c", "kill -KILL 1 -1; kill -KILL $$")["exit_code"] == 137
    assert shell(session, "echo alive") == "alive\n"
    session.act({"type": "move", "x": 5, "y": 5})

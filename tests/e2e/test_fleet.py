"""Three hosts with room for two sessions each, and real sessions."""

import hashlib
import json
import os
import re
import signal
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import websocket

from harness import MAYFLY, until
from harness.daemon import Reply, Session
from harness.fleet import PORT, SERVICE, Fleet
from harness.guest import PLAIN, shell
from harness.mcp import call, message
from harness.site import Site
from harness.tls import self_signed
from harness.vnc import Vnc

SPEC = {**PLAIN, "grants": ["exec", "files", "clipboard"]}
ASK = {"message": "May I?"}
CEILING = {"grants": SPEC["grants"]}


@pytest.fixture(scope="module")
def fleet():
    with Fleet(3, "--max-sessions", "2") as running:
        yield running


@pytest.fixture(scope="module")
def resident(fleet):
    """A session on host 1 that lasts through all the tests."""
    return fleet.hosts[1].open(**SPEC, labels={"task": "a b+c"})


@pytest.fixture
def hosts(fleet, resident):
    yield fleet.hosts
    for session in listed(fleet.hosts[1]):
        if session != resident.id:
            fleet.hosts[1].request("DELETE", f"/v1/sessions/{session}")


@pytest.fixture
def remote(hosts, resident):
    return hosts[0].view(resident)


def ordinal_of(session_id):
    return int(session_id[-3:], 16)


def listed(host, query="", token=None):
    reply = host.request("GET", "/v1/sessions" + query, token=token).ok().json
    return [session["id"] for session in reply["sessions"]]


def post(host, spec=SPEC, key=None, token=None):
    headers = {"Idempotency-Key": key} if key else {}
    return host.request("POST", "/v1/sessions", spec, token, headers)


def at_once(function, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(function, items))


def add_launcher(host, name, **fields):
    return (
        host.request("POST", "/v1/tokens", {"name": name, "ceiling": CEILING, **fields}).ok().json
    )


def test_any_host_answers_for_a_session_as_its_owner_does(hosts, resident):
    assert ordinal_of(resident.id) == 1
    shell(resident, "printf 1 > 'é #?+%'")
    for method, path, body, role in [
        ("GET", "/files/%C3%A9%20%23%3F+%25", None, "agent"),
        ("GET", "/files/a/../missing", None, "agent"),
        ("GET", "/screenshot?widht=1", None, "agent"),
        ("POST", "/actions", {"actions": [{"type": "move", "x": 1, "y": 1}]}, "agent"),
        ("POST", "/actions", {"actions": []}, "watch"),
        ("PUT", "/clipboard", "plain text", "agent"),
        ("GET", "/clipboard", None, "agent"),
        ("GET", "/receipt", None, "owner"),
    ]:
        replies = [host.view(resident).request(method, path, body, role) for host in hosts]
        seen = [
            (reply.status, reply.body, sorted(h for h in reply.headers.items() if h[0] != "Date"))
            for reply in replies
        ]
        assert seen[0] == seen[1] == seen[2], path
    assert hosts[2].view(resident).screenshot("width=320").size == (320, 240)
    assert hosts[0].request("GET", "/v1/sessions/0123456789abc001").error[1] == "unknown_session"
    assert hosts[0].request("GET", resident.path, token="mf.agent.x").status == 401


def test_hosts_keep_their_connections_to_each_other(remote):
    def dialled():
        with open(f"/proc/{remote.daemon.pid}/net/snmp") as file:
            names, values = (line.split() for line in file if line.startswith("Tcp:"))
        return int(values[names.index("ActiveOpens")])

    before = dialled()
    for _ in range(15):
        remote.status()
        remote.events()
    assert dialled() - before < 8


def test_a_stream_flows_through_another_host_as_it_is_written(remote):
    connection = remote.send("GET", "/events?follow=true", role="watch")
    stream = connection.getresponse()
    remote.act({"type": "move", "x": 123, "y": 45})
    assert any(b'"x":123' in line for line in stream)
    connection.close()


def test_uploads_and_downloads_arrive_whole_through_another_host(remote):
    content = os.urandom(12 << 20)
    remote.request("PUT", "/files/sized", content).ok()
    remote.request("PUT", "/files/chunked", iter([content[:5], content[5:]])).ok()
    remote.request("PUT", "/files/empty", b"").ok()
    digests = shell(remote, "sha256sum sized chunked empty").split()[::2]
    assert digests == [hashlib.sha256(each).hexdigest() for each in (content, content, b"")]
    assert remote.request("GET", "/files/sized").ok().body == content
    assert remote.request("PUT", "/files/sized/below", content).status == 404
    unknown = "/v1/sessions/0123456789abc001/files/x"
    assert remote.daemon.request("PUT", unknown, content).error == (404, "unknown_session")


def test_abandoned_streams_leave_nothing_behind_on_either_host(hosts, remote):
    def threads():
        return [len(os.listdir(f"/proc/{host.pid}/task")) for host in hosts[:2]]

    shell(remote, "truncate -s 50M large")
    before = threads()
    for path in ["/events?follow=true", "/files/large"] * 8:
        connection = remote.send("GET", path, role="owner")
        assert connection.getresponse().read(10)
        connection.close()
    until(lambda: all(now < then + 6 for now, then in zip(threads(), before)))
    shell(remote, "rm large")


def test_a_client_that_leaves_cancels_what_was_relayed(remote):
    def running():
        return shell(remote, "cat /proc/[0-9]*/comm || true").split()

    connection = remote.send("POST", "/exec", {"argv": ["sleep", "100"]})
    until(lambda: "sleep" in running())
    connection.close()
    until(lambda: "sleep" not in running())

    def names():
        return set(shell(remote, "ls -a").split())

    before = names()

    def cut_short():
        yield bytes(4 << 20)
        until(lambda: names() - before)  # the guest's temporary file
        raise InterruptedError

    connection = remote.daemon.connect()
    with pytest.raises(InterruptedError):
        connection.request(
            "PUT",
            remote.path + "/files/half",
            cut_short(),
            {"Authorization": "Bearer " + remote.tokens["agent"]},
        )
    connection.close()
    until(lambda: names() == before)


@pytest.mark.parametrize("through", [0, 1])
def test_vnc_works_through_any_host_and_ends_from_either_side(hosts, resident, through):
    front = hosts[through]
    remote = front.view(resident)
    remote.request("POST", "/takeover", role="review").ok()
    with Vnc(front.websocket(remote.path + "/vnc", remote.tokens["review"])) as vnc:
        assert vnc.frame().size == (640, 480) and remote.status()["watchers"] == 1
        vnc.type(f">t{through}\n")
        until(lambda: remote.request("GET", f"/files/t{through}", role="owner").status == 200)
    until(lambda: remote.status()["watchers"] == 0)
    remote.request("DELETE", "/takeover", role="review")

    named = (
        remote.request("POST", "/tokens", {"role": "live", "name": f"n{through}"}, "owner")
        .ok()
        .json
    )
    with Vnc(front.websocket(remote.path + "/vnc", named["token"])) as vnc:
        remote.request("DELETE", f"/tokens/n{through}", role="owner").ok()
        assert vnc.closed.wait(30)
    with pytest.raises(websocket.WebSocketBadStatusException) as refused:
        front.websocket(remote.path + "/vnc", named["token"])
    assert refused.value.status_code == 401


def test_devtools_messages_pass_through_another_host_whole(hosts):
    session = hosts[2].open(grants=["cdp"])
    stream = hosts[0].websocket(session.path + "/cdp", session.tokens["agent"])
    name = "x" * 300_000
    stream.web.send(json.dumps({"id": 1, "method": f"Browser.{name}"}))
    assert name in json.loads(stream.web.recv())["error"]["message"]
    stream.close()


def test_a_full_host_passes_opens_on_until_the_fleet_is_full(hosts, resident):
    replies = at_once(lambda key: post(hosts[1], key=key), list("abcdef"))
    opened = {key: reply.json["id"] for key, reply in zip("abcdef", replies) if reply.status == 201}
    assert sorted(map(ordinal_of, opened.values())) == [0, 0, 1, 2, 2]
    (refused,) = (reply for reply in replies if reply.status != 201)
    assert refused.error == (503, "no_room") and "fleet" in refused.message
    assert refused.headers["Retry-After"]
    for host in hosts:
        assert sorted(listed(host)) == sorted([resident.id, *opened.values()])
        assert listed(host)[0] == resident.id
        assert listed(host, "?label=task%3Da+b%2Bc") == [resident.id]
        assert {key: post(host, key=key).ok().json["id"] for key in opened} == opened
        assert host.metrics()["mayfly_sessions_room"] == 0


def test_one_idempotency_key_opens_one_session_whichever_hosts_get_it(hosts):
    ids = {reply.ok().json["id"] for reply in at_once(lambda host: post(host, key="k"), hosts * 2)}
    assert len(ids) == 1 and len(listed(hosts[0])) == 2
    for host in hosts:
        assert post(host, PLAIN, key="k").error == (400, "idempotency_key_reused")


def test_pruning_reaches_every_host(hosts, resident):
    Session(hosts[1], post(hosts[1], SPEC).ok().json).close().ok()
    everything = {"older_than_s": 0, "receipts": True, "dry_run": True}
    until(lambda: hosts[0].request("POST", "/v1/prune", everything).ok().json["receipts"])
    counts = [host.request("POST", "/v1/prune", everything).json for host in hosts]
    assert counts == [{**counts[0], "unreachable": []}] * len(hosts)


def test_a_launcher_and_its_quota_span_the_fleet(hosts, resident):
    launcher = add_launcher(hosts[0], "acme", max_sessions=2)
    token = launcher["token"]
    assert launcher["unreachable"] == []
    replies = at_once(lambda host: post(host, token=token), hosts + [hosts[0], hosts[2]])
    assert sorted(reply.status for reply in replies) == [201, 201, 429, 429, 429]
    for host in hosts:
        assert len(listed(host, token=token)) == 2
        assert host.request("GET", resident.path, token=token).error == (404, "unknown_session")
    assert hosts[2].request("DELETE", "/v1/tokens/acme").ok().json["unreachable"] == []
    assert [host.request("GET", "/v1/sessions", token=token).status for host in hosts] == [401] * 3


def test_mcp_handles_and_cancellations_work_on_any_host(hosts, resident):
    owner = hosts[0].token
    assert call(hosts[0], resident.tokens["agent"], "screenshot").image.size == (640, 480)
    opened = at_once(lambda _: call(hosts[1], owner, "open_desktop", SPEC), range(2))
    handles = {re.search("[0-9a-f]{16}", each.text)[0] for each in opened}
    (handle,) = (each for each in handles if ordinal_of(each) != 1)
    assert [call(host, owner, "status", SPEC, desktop=handle).code for host in hosts] == [None] * 3
    assert call(hosts[1], owner, "status", PLAIN, desktop=handle).code == "unknown_desktop"

    def approvals():
        return hosts[1].request("GET", f"/v1/sessions/{handle}").json["pending_approvals"]

    headers = {"Mayfly-Spec": json.dumps(SPEC), "Accept": "application/json"}
    asking = message("tools/call", 7, name="ask_person", arguments={"desktop": handle, **ASK})
    waiting = hosts[1].send("POST", "/mcp", asking, headers=headers)
    until(approvals)
    cancel = message("notifications/cancelled", requestId=7)
    del cancel["id"]
    assert hosts[1].request("POST", "/mcp", cancel, headers=headers).status == 202
    assert b"result" not in waiting.getresponse().read()


def test_a_saved_state_opens_on_any_host_and_its_receipt_verifies_on_all(hosts, remote, tmp_path):
    identity = subprocess.run(["age-keygen"], capture_output=True, text=True, check=True).stdout
    recipient = identity.split("public key: ")[1].split()[0]
    shell(remote, "rm -f sized chunked; echo carried > note")
    checkpoint = remote.request("POST", "/checkpoints", {}, "owner").ok().json["id"]
    export = f"/checkpoints/{checkpoint}/export"
    sealed = remote.request("POST", export, {"recipients": [recipient]}, "owner").ok().body
    fork = remote.request("POST", "/fork", {}, "owner").ok().json
    assert ordinal_of(fork["id"]) == 1
    assert remote.request("POST", "/fork", {}, "owner").error == (503, "no_room")

    upload = hosts[1].request("POST", "/v1/saved", sealed).ok().json["id"]
    spec = {**SPEC, "from": {"saved": upload, "identity": identity}}
    other = add_launcher(hosts[0], "other")["token"]
    assert post(hosts[0], spec, token=other).error == (404, "unknown_saved")
    session = Session(hosts[1], post(hosts[1], spec, key="saved").ok().json)
    assert ordinal_of(session.id) != 1 and shell(session, "cat note") == "carried\n"
    assert post(hosts[0], spec, key="saved").ok().json["id"] == session.id
    assert post(hosts[0], spec).error == (404, "unknown_saved")

    session.close().ok()
    (tmp_path / "receipt").write_bytes(session.request("GET", "/receipt", role="watch").ok().body)
    (key,) = {host.request("GET", "/v1/signing-key").ok().body for host in hosts}
    (tmp_path / "key").write_bytes(key)
    verified = hosts[0].cli("verify", tmp_path / "receipt", "--key", tmp_path / "key")
    assert verified.returncode == 0, verified.stderr


def test_a_revocation_that_a_host_missed_reaches_it_without_a_restart(fleet, hosts):
    token = add_launcher(hosts[0], "missed")["token"]
    fleet.withdraw(hosts[2].name)
    until(lambda: hosts[0].request("GET", "/v1/sessions/0123456789abc002").status == 502)
    time.sleep(1.1)  # a host keeps the Service's records for a second
    hosts[0].request("DELETE", "/v1/tokens/missed").ok()
    until(lambda: hosts[2].request("GET", "/v1/sessions", token=token).status == 401)
    fleet.publish(hosts[2].name, hosts[2].address)
    until(fleet.is_whole)


def test_a_host_calls_only_its_peers_and_only_over_verified_tls(fleet, hosts):
    address, name = "10.9.0.19", f"mayfly-9.{SERVICE}"
    network = fleet.plug(address)

    def ask():
        return hosts[0].request("GET", "/v1/sessions/0123456789abc009")

    def serving(certificate):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*certificate)
        return network.run(Site, tls=context, address=(address, PORT))

    with serving((fleet.cert, fleet.key)) as outsider:
        fleet.names[name] = [address]  # it has a name, but is not one of the Service's
        assert ask().error == (502, "host_unreachable") and "not in the fleet" in ask().message
        assert outsider.requests == []
    fleet.publish(name, address)
    for certificate in fleet.misnamed, self_signed(fleet.folder, f"DNS:{SERVICE}", "stranger"):
        with serving(certificate) as stranger:
            until(lambda: "certificate" in ask().message)
            assert stranger.requests == []
    with serving((fleet.cert, fleet.key)):
        assert ask().body == b"no such page"
    fleet.withdraw(name)

    def asked_by_a_peer():
        return any('{id}",hop="from_peer",status="5xx"' in each for each in hosts[2].metrics())

    fleet.names[name] = [hosts[2].address]  # an old record: that host must not pass it on again
    until(lambda: b"not in the fleet" in ask().body and asked_by_a_peer())
    del fleet.names[name]
    assert hosts[0].request("GET", "/v1/fleet/launchers").error == (404, "unknown_route")
    claimed = hosts[0].request("GET", "/v1/fleet/launchers", headers={"Mayfly-Peer": "0" * 64})
    assert claimed.error == (403, "wrong_fleet")
    until(fleet.is_whole)


def test_a_draining_host_serves_its_sessions_takes_no_more_and_then_ends(fleet, hosts):
    leaving = hosts[2]
    session = hosts[0].view(leaving.open(**SPEC))
    leaving.signal(signal.SIGTERM)
    until(lambda: not leaving.ready())
    assert leaving.request("GET", "/healthz").status == 200
    assert leaving.metrics()["mayfly_draining"] == 1
    assert ordinal_of(post(leaving).ok().json["id"]) != 2
    assert session.request("POST", "/fork", {}, "owner").error == (503, "no_room")
    assert shell(session, "echo still here") == "still here\n"
    session.close().ok()
    assert leaving.process.wait(30) == 0
    leaving.start()
    until(leaving.ready)


def test_a_lost_host_takes_only_its_own_sessions(fleet, hosts, remote):
    lost = hosts[2]
    token = add_launcher(lost, "doomed")["token"]
    session = hosts[0].view(lost.open(**SPEC))
    vnc = Vnc(hosts[0].websocket(session.path + "/vnc", session.tokens["watch"]))
    waiting = session.send("POST", "/exec", {"argv": ["sh", "-c", "touch began; sleep 100"]})
    until(lambda: session.request("GET", "/files/began").status == 200)
    lost.cable("down")  # first, so that its kernel cannot say goodbye
    lost.kill()

    assert shell(remote, "echo untouched") == "untouched\n"
    refused, revoked, everything = at_once(
        lambda request: hosts[0].request(*request),
        [("GET", session.path), ("DELETE", "/v1/tokens/doomed"), ("GET", "/v1/sessions")],
    )
    assert refused.error == (502, "host_unreachable") and lost.name in refused.message
    assert Reply(waiting.getresponse()).error == (502, "host_unreachable")
    assert vnc.closed.wait(30)
    assert [each["id"] for each in everything.json["sessions"]] == [remote.id]
    assert revoked.json["unreachable"] == everything.json["unreachable"] == [lost.address]
    post(hosts[0], key="meanwhile").ok()

    lost.cable("up")
    lost.start()
    assert lost.request("GET", "/v1/sessions", token=token).status in (401, 503)
    until(lambda: lost.request("GET", "/v1/sessions", token=token).status == 401)
    until(lambda: session.request("GET").error == (410, "closed"))
    assert "crashed" in session.request("GET").message
    assert [host.name for host in hosts if '"library ' in host.log.read_text()] == []


@pytest.mark.parametrize(
    "changed, words",
    [
        (["--fleet", "mayfly.fleet.test"], "headless Service"),
        (["--fleet", f"mayfly-4096.{SERVICE}"], "up to 4095"),
        (["--fleet-secret", "/dev/null"], "at least 32"),
        (["--fleet-ca", "/dev/null"], "--fleet-ca"),
    ],
)
def test_a_wrong_fleet_setting_is_named(fleet, tmp_path, changed, words):
    command = fleet.hosts[0].command
    start = command.index("serve")
    flags = [*command[start:], "--state-dir", tmp_path, *changed]
    done = fleet.switch.run(subprocess.run, [MAYFLY, *flags], capture_output=True, timeout=30)
    assert done.returncode != 0 and words in json.loads(done.stderr)["message"]

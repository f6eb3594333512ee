"""/mcp: the rules of the transport, and the official conformance suite."""

import json
import subprocess

import pytest

from harness.mcp import HERE, STATELESS, message
from harness.node import install_packages

META = {"io.modelcontextprotocol/protocolVersion": STATELESS,
        "io.modelcontextprotocol/clientCapabilities": {}}
CALL = message("tools/call", name="status", arguments={"desktop": "none"}, _meta=META)
MIRROR = {"MCP-Protocol-Version": STATELESS, "Mcp-Method": "tools/call", "Mcp-Name": "status"}


@pytest.mark.parametrize("body, headers, status, code", [
    (CALL, MIRROR, 200, None),
    (CALL, {**MIRROR, "Mcp-Name": "=?base64?c3RhdHVz?="}, 200, None),
    (CALL, {**MIRROR, "Mcp-Name": "=?base64?c3RhdHVz!?="}, 400, -32020),
    (CALL, {**MIRROR, "Mcp-Name": "=?base64?="}, 400, -32020),
    (CALL, {"Mcp-Method": "tools/call", "Mcp-Name": "status"}, 400, -32020),
    (message("tools/list"), {"MCP-Protocol-Version": STATELESS}, 400, -32602),
    (message("tools/list"), {"MCP-Protocol-Version": "2020-01-01"}, 400, -32022),
    (message("tools/list"), {}, 200, None),
    (message("tools/list", cursor="2"), {}, 200, -32602),
    (message("prompts/list"), {}, 200, -32601),
    (message("tools/call", name="nothing"), {}, 200, -32602),
    (message("tools/call", name="status", arguments=[]), {}, 200, -32602),
    (message("ping", None), {}, 400, -32600),
    ({"id": 1, "method": "ping"}, {}, 400, -32600),
    ([], {}, 400, -32600),
    ([message("ping")], {"MCP-Protocol-Version": "2025-06-18"}, 400, -32600),
    (b"{", {"Content-Type": "application/json; charset=utf-8"}, 400, -32700),
    (b"", {"Content-Type": "application/json"}, 400, -32700),
    (message("ping"), {"Content-Type": "text/plain"}, 415, -32600),
    (message("ping"), {"Accept": "text/html"}, 406, -32600),
    (message("ping"), {"Origin": "http://localhost:1"}, 403, "wrong_origin"),
    (message("ping"), {"Mayfly-Spec": "{"}, 400, "invalid_spec"),
])
def test_each_fault_has_its_status_and_code(daemon, body, headers, status, code):
    reply = daemon.request("POST", "/mcp", body, headers=headers)
    assert (reply.status, reply.json.get("error", {}).get("code")) == (status, code)


@pytest.mark.parametrize("wanted, given", [
    ("2024-11-05", "2024-11-05"), ("2025-03-26", "2025-03-26"), ("2025-06-18", "2025-06-18"),
    ("2099-01-01", "2025-11-25"), (STATELESS, "2025-11-25"),
])
def test_a_handshake_settles_on_a_handshake_revision(daemon, wanted, given):
    reply = daemon.request("POST", "/mcp", message("initialize", protocolVersion=wanted))
    assert reply.json["result"]["protocolVersion"] == given


def test_notifications_batches_and_other_methods(daemon):
    notification = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    reply = daemon.request("POST", "/mcp", notification)
    assert (reply.status, reply.body) == (202, b"")
    batch = [message("ping", "a"), notification, message("tools/call", "b", name="status")]
    assert [reply["id"] for reply in daemon.request("POST", "/mcp", batch).json] == ["a", "b"]
    assert [daemon.request(method, "/mcp").status for method in ("GET", "DELETE")] == [405, 405]


# The other scenarios need features that Mayfly does not declare, or the suite's own sample tools.
APPLICABLE = {
    "2025-11-25": ["server-initialize", "server-session-lifecycle", "ping", "tools-list",
                   "server-sse-multiple-streams", "dns-rebinding-protection"],
    STATELESS: ["server-stateless", "http-header-validation", "caching", "tools-list",
                "server-sse-multiple-streams", "dns-rebinding-protection"],
}
# And so do these checks within them.
INAPPLICABLE = {
    "sep-2549-prompts-list-caching-hints", "sep-2549-resources-list-caching-hints",
    "sep-2549-resources-templates-list-caching-hints",
    "sep-2575-server-rejects-undeclared-capability", "sep-2575-missing-capability-http-400",
    "sep-2575-http-server-no-independent-requests-on-stream",
    "sep-2575-server-no-log-without-loglevel",
}


@pytest.mark.parametrize("revision", APPLICABLE)
def test_the_conformance_suites_scenarios_that_apply_pass(daemon, tmp_path, revision):
    install_packages()
    done = subprocess.run(
        ["node", HERE / "mcp_conformance.js", daemon.url, daemon.token, "--suite", "all",
         "--spec-version", revision, "--output-dir", tmp_path],
        capture_output=True, text=True, timeout=110)
    for scenario in APPLICABLE[revision]:
        reports = list(tmp_path.glob(f"server-{scenario}-2*/checks.json"))
        assert reports, done.stderr[-2000:]
        checks = json.loads(reports[0].read_text())
        assert any(check["status"] == "SUCCESS" for check in checks), scenario
        assert [check for check in checks if check["status"] in ("FAILURE", "WARNING")
                and check["id"] not in INAPPLICABLE] == []

"""Both SDKs, installed as a user would, against a real daemon."""

import ast
import json
import os
import re
import shutil
import signal
import ssl
import subprocess
import sys
from http.client import HTTPSConnection

import pytest

from harness import ROOT, until
from harness.daemon import Daemon
from harness.guest import PLAIN
from harness.node import install_packages
from harness.openapi import OPERATIONS, find_operation
from harness.relay import Relay
from harness.tls import self_signed

PAGE = "<input aria-label=Name><script>console.log('loaded')</script>"
ASK = {"type": "ask_human", "message": "Well?"}
#: For browsers, other protocols' clients and monitors; or another spelling of a route.
ELSEWHERE = {"viewerHome", "viewer", "asset", "vnc", "openapi", "listHome"}
ELSEWHERE |= {"mcp", "ready", "metrics"}


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=100, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Installed:
    """A project in `folder` that has one SDK and nothing else of ours."""

    def __init__(self, folder):
        self.folder = folder

    def start(self, arguments, **env):
        env = {"PATH": os.environ["PATH"], "HOME": self.folder, "LANG": "C.UTF-8", **env}
        return subprocess.Popen(
            arguments,
            cwd=self.folder,
            env=env,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    def finish(self, process):
        said = process.communicate(timeout=100)[0]
        assert process.returncode == 0, said
        return said.strip()

    def outcome(self, code, **env):
        """What `code` gives, or its error's class, status, code and message."""
        return self.finish(self.start(self.evaluating(code), **env))


class Python(Installed):
    def install(self, repository, from_git):
        folder = repository / "clients/python"
        source = f"git+file://{repository}#subdirectory=clients/python" if from_git else folder
        run(
            sys.executable,
            "-m",
            "pip",
            "install",
            "--no-index",
            "--no-build-isolation",
            "--no-compile",
            "--target",
            self.folder / "site",
            source,
        )

    def start(self, arguments, **env):
        return super().start(arguments, PYTHONPATH=self.folder / "site", **env)

    def checked_tour(self):
        shutil.copy(ROOT / "tests/e2e/sdk/tour.py", self.folder)
        self.finish(
            self.start(
                [
                    sys.executable,
                    "-m",
                    "mypy",
                    "--strict",
                    "--python-version=3.9",
                    "--enable-incomplete-feature=Unpack",
                    "tour.py",
                ]
            )
        )
        return [sys.executable, "-S", "tour.py"]

    def evaluating(self, code):
        return [
            sys.executable,
            "-S",
            "-c",
            f"""from mayfly import *
try: print({code[0]})
except MayflyError as e: print(type(e).__name__, e.status, e.code, e.message)""",
        ]


class TypeScript(Installed):
    def install(self, repository, from_git):
        source = f"git+file://{repository}" if from_git else repository / "clients/typescript"
        (self.folder / "package.json").write_text("{}")
        run(
            "npm",
            "install",
            "--offline",
            "--no-audit",
            "--install-links",
            "--cache",
            "cache",
            source,
            cwd=self.folder,
        )
        assert [path.name for path in self.folder.glob("node_modules/[!.]*")] == ["mayfly"]

    def checked_tour(self):
        install_packages()
        shutil.copy(ROOT / "tests/e2e/sdk/tour.mts", self.folder)
        run(
            ROOT / "node_modules/.bin/tsc",
            "--strict",
            "--target",
            "es2022",
            "--module",
            "node16",
            "--lib",
            "es2022",
            "--skipLibCheck",
            "--typeRoots",
            ROOT / "node_modules/@types",
            "--types",
            "node",
            "tour.mts",
            cwd=self.folder,
        )
        return ["node", "tour.mjs"]

    def evaluating(self, code):
        return [
            "node",
            "--input-type=module",
            "--eval",
            f"""import {{ Mayfly }} from "mayfly";
try {{ console.log(String(await {code[1]})) }}
catch (e) {{ console.log(e.name, String(e.status), e.code, e.message) }}""",
        ]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree's SDKs, committed."""
    path = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "clients", path / "clients")
    for name in "package.json", "package-lock.json", ".gitignore":
        shutil.copy(ROOT / name, path)
    for words in "init", "add .", "-c user.name=test -c user.email=test@localhost commit -m all":
        run("git", *words.split(), cwd=path)
    return path


@pytest.fixture(scope="module", params=[Python, TypeScript])
def sdk(request, repository, tmp_path_factory):
    """Installed from its folder."""
    project = request.param(tmp_path_factory.mktemp("project"))
    project.install(repository, from_git=False)
    return project


@pytest.fixture(scope="module")
def session(daemon):
    with daemon.open(**PLAIN) as opened:
        yield opened


@pytest.fixture
def as_agent(daemon, session):
    return {"MAYFLY_URL": daemon.url, "MAYFLY_TOKEN": session.tokens["agent"]}


@pytest.mark.parametrize("language", [Python, TypeScript])
def test_a_copy_from_git_drives_every_route_over_a_bad_network(
    language, repository, daemon, site, tmp_path
):
    project = language(tmp_path)
    project.install(repository, from_git=True)
    site.pages["/"] = PAGE
    (tmp_path / "work").mkdir()
    recipient = re.search(r"age1\w+", run("age-keygen"))[0]
    with Relay(daemon) as relay:
        tour = [*project.checked_tour(), site.url, tmp_path / "work", recipient]
        project.finish(project.start(tour, MAYFLY_URL=relay.url, MAYFLY_TOKEN=daemon.token))

    assert min(relay.tries[kind] for kind in ("sessions", "fork", "actions")) >= 3
    assert relay.tries["follow"] == 2
    used = {OPERATIONS[find_operation(*request)]["operationId"] for request in relay.requests}
    missed = {operation["operationId"] for operation in OPERATIONS.values()} - used - ELSEWHERE
    assert missed == set(), "give these a method in the SDK, and call it in sdk/tour"


def test_every_python_method_has_a_twin_for_asyncio(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "clients/python")
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    import mayfly

    for name in "Mayfly", "Session", "Download":
        missing = set(dir(getattr(mayfly, name))) - set(dir(getattr(mayfly, f"Async{name}")))
        assert {method for method in missing if not method.startswith("_")} == set()


def test_an_agents_token_is_enough_and_gets_no_more(sdk, session, as_agent):
    point = sdk.outcome(
        [
            "Mayfly().session().act({'type': 'move', 'x': 5, 'y': 6}, {'type': 'cursor_position'})"
            "['results'][1]['y']",
            "new Mayfly().session().act([{type: 'move', x: 5, y: 6}, {type: 'cursor_position'}])"
            ".then((reply) => reply.results[1].y)",
        ],
        **as_agent,
    )
    assert point == "6"
    upload = [
        "Mayfly().session().write_file('a', bytes(90 << 20))",
        "new Mayfly().session().writeFile('a', new Uint8Array(90 << 20))",
    ]
    assert sdk.outcome(upload, **as_agent).startswith("ApiError 403 grant_required")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_batch_stops_when_its_caller_is_interrupted(sdk, session, as_agent, ending):
    process = sdk.start(
        sdk.evaluating(
            [
                f"Mayfly().session().act({ASK}, linger_ms=100)",
                f"new Mayfly().session().act({ASK}, {{linger_ms: 100}})",
            ]
        ),
        **as_agent,
    )
    until(lambda: session.status()["pending_approvals"])
    process.send_signal(ending)
    process.communicate()
    until(lambda: not session.status()["pending_approvals"])


def test_an_open_that_is_cancelled_leaves_no_session(sdk, daemon):
    """Each SDK gives up once the daemon has the request, and before its reply."""
    spec = {**PLAIN, "labels": {"left": "behind"}}
    with Relay(daemon) as relay:
        relay.tries["sessions"] = 2
        code = [
            f"Mayfly().open(**{spec})",
            "(stop => (process.on('SIGINT', () => (stop.abort(), console.log('told'))), "
            f"new Mayfly().open({{...{json.dumps(spec)}, signal: stop.signal}})))"
            "(new AbortController())",
        ]
        relay.replies_pass.clear()
        process = sdk.start(sdk.evaluating(code), MAYFLY_URL=relay.url, MAYFLY_TOKEN=daemon.token)
        until(lambda: daemon.request("GET", "/v1/sessions?label=left").json["sessions"])
        process.send_signal(signal.SIGINT)
        if isinstance(sdk, TypeScript):  # Node reads its sockets before its signals
            assert process.stdout.readline() == "told\n"
        relay.replies_pass.set()
        assert re.search("KeyboardInterrupt|AbortError", process.communicate()[0])
    assert daemon.request("GET", "/v1/sessions?label=left").json["sessions"] == []


HEALTH = ["Mayfly().health()['status']", "new Mayfly().health().then((it) => it.status)"]


def test_the_daemon_is_found_as_the_command_line_finds_it(sdk, daemon, tmp_path):
    (tmp_path / "mayfly").symlink_to(daemon.state)
    assert sdk.outcome(HEALTH, MAYFLY_STATE_DIR=daemon.state) == "ok"
    assert sdk.outcome(HEALTH, XDG_STATE_HOME=tmp_path) == "ok"
    assert "MAYFLY_TOKEN" in sdk.outcome(HEALTH, MAYFLY_URL=daemon.url)
    assert "https://HOST" in sdk.outcome(HEALTH, MAYFLY_URL="http://a:b", MAYFLY_TOKEN="t")
    assert re.match("ConnectionError 0 no_daemon .*mayfly serve", sdk.outcome(HEALTH))


def test_no_token_goes_to_the_port_of_a_daemon_that_died(sdk, site, tmp_path):
    (tmp_path / "endpoint.json").write_text(json.dumps({"url": site.url, "token": "t", "pid": 1}))
    assert "no_daemon" in sdk.outcome(HEALTH, MAYFLY_STATE_DIR=tmp_path)
    assert site.requests == []


def test_a_private_certificate_is_trusted_only_when_named(sdk, tmp_path):
    cert, key = self_signed(tmp_path)
    trust = ssl.create_default_context(cafile=cert)
    with Daemon("--tls-cert", cert, "--tls-key", key) as daemon:
        daemon.connect = lambda: HTTPSConnection("127.0.0.1", daemon.port, context=trust)
        env = {"MAYFLY_URL": daemon.url, "MAYFLY_TOKEN": daemon.token}
        assert re.match("ConnectionError 0 bad_certificate .*MAYFLY_CA", sdk.outcome(HEALTH, **env))
        assert sdk.outcome(HEALTH, MAYFLY_CA=cert, **env) == "ok"
        other = self_signed(tmp_path, stem="other")[0].read_text()
        bundle = tmp_path / "bundle"
        bundle.write_text(other.strip() + cert.read_text().replace("\n", "\r\n  "), "utf-8-sig")
        assert sdk.outcome(HEALTH, MAYFLY_CA=bundle, **env) == "ok"
        assert "holds no certificate" in sdk.outcome(HEALTH, MAYFLY_CA=key, **env)


def test_a_cancel_stops_only_its_own_tokens_batch_even_one_that_is_late(session):
    def send(key, **options):
        body = {"actions": [ASK], **options}
        return session.send("POST", "/actions", body, headers={"Idempotency-Key": key})

    def cancel(key, role="agent"):
        reply = session.request("DELETE", "/actions", role=role, headers={"Idempotency-Key": key})
        return reply.ok().json["cancelled"]

    first = send("kept", linger_ms=60000)
    until(lambda: session.status()["pending_approvals"])
    first.close()
    second = send("kept", linger_ms=60000)
    assert not cancel("kept", role="owner") and cancel("kept")
    assert json.load(second.getresponse())["interrupted"]["code"] == "cancelled"

    assert not cancel("late")
    assert send("late").getresponse().status == 409
    assert session.request("DELETE", "/actions").error == (400, "missing_field")


def test_the_python_sdk_is_python_3_9_and_all_of_it_is_async_too():
    for path in (ROOT / "clients/python/mayfly").glob("*.py"):
        ast.parse(path.read_text(), feature_version=(3, 9))
    run(
        sys.executable,
        "-c",
        """import mayfly
for name in "Mayfly", "Session", "Download":
    public = {method for method in dir(getattr(mayfly, name)) if method[0] != "_"}
    assert public <= set(dir(getattr(mayfly, "Async" + name)))""",
        cwd=ROOT / "clients/python",
    )

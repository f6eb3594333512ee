"""Files as people save them: each is read right, or refused with its cause when it is named."""

import json
import re
import ssl
import subprocess
from http.client import HTTPSConnection

import pytest

from harness import MAYFLY
from harness.cli import Cli
from harness.daemon import Daemon
from harness.tls import self_signed

FORMS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "no last line end": lambda text: text.rstrip("\n").encode(),
    "UTF-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16LE": lambda text: ("\ufeff" + text).replace("\n", "\r\n").encode("utf-16-le"),
    "UTF-16BE": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "blank lines": lambda text: f"\n{text} \n\n".encode(),
}
SPACED = {**FORMS, "spaces": lambda text: re.sub(r"(?m)^(.+)$", r"  \1 ", text).encode()}
TOKEN = "a-token-of-the-tests-0123456789"


@pytest.fixture
def cli(tmp_path, site):
    """A command line whose daemon is a stand-in that keeps what it is sent."""
    site.pages["/v1/sessions"] = json.dumps({"id": "0" * 16})
    return Cli(tmp_path, MAYFLY_URL=site.url, MAYFLY_TOKEN="t")


def make_identity():
    text = subprocess.run(["age-keygen"], capture_output=True, text=True, check=True).stdout
    return text, re.search(r"age1\w+", text)[0]


def last_spec(site):
    return json.loads(site.received("/v1/sessions")[-1].body)


SECRET = ["open", "-q", "--secret", "name=pw,file=pw,host=a.test,path=/login,field=pw"]


@pytest.mark.parametrize("value", ["correct horse bättery", "+/v8-starts-like-utf-7"])
def test_a_secrets_file_gives_the_password_that_was_meant(cli, site, value):
    for name, form in FORMS.items():
        (cli.folder / "pw").write_bytes(form(value + "\n"))
        cli.ok(*SECRET)
        assert last_spec(site)["secrets"][0]["value"] == value, name


@pytest.mark.parametrize("content, said", [
    (b"hunter2-hunter2 \n", "ends with a space"),
    (b"\thunter2-hunter2\n", "starts with a space"),
    ("hunter2-hunter2\u200b".encode(), "ends with a space or another invisible character"),
    (b"hunter2-hunter2\nuser: ann\n", "must hold one line"),
    (b"\r\n", "is empty"),
    ("hunter2-hünter2".encode("latin-1"), "pw:1:10: this is not UTF-8"),
    ("hunter2-hunter2".encode("utf-16-le"), "without a byte order mark"),
])
def test_a_doubtful_secrets_file_is_refused_and_nothing_is_sent(cli, site, content, said):
    (cli.folder / "pw").write_bytes(content)
    message = cli.fails(*SECRET)
    assert said in message and "hunter2" not in message and not site.received("/v1/sessions")


def test_ones_own_identity_is_read_as_saved(cli, site):
    identity, recipient = make_identity()
    path = cli.folder / "home/.config/mayfly/identity.txt"
    path.parent.mkdir(parents=True)
    for name, form in SPACED.items():
        path.write_bytes(form(identity))
        cli.ok("open", "-q", "--keep")
        assert last_spec(site)["keep"] == {"recipients": [recipient]}, name


def test_mcp_refuses_a_bad_state_or_identity_before_a_model_asks_for_a_desktop(cli):
    (cli.folder / "identity").write_text(make_identity()[0])
    (cli.folder / "notes").write_text("shopping list\n")
    assert "notes is not an age identity" in cli.fails("mcp", "--from", "x", "--identity", "notes")
    for state, said in [("notes", "not an age file"), ("absent", "No such file"), (".", "folder")]:
        assert said in cli.fails("mcp", "--from", state, "--identity", "identity")


@pytest.mark.parametrize("form", SPACED)
def test_the_daemon_and_its_client_read_their_files_as_saved(tmp_path, form):
    cert, key = self_signed(tmp_path)
    other = self_signed(tmp_path, stem="other")[0].read_text()
    texts = {"token-file": TOKEN + "\n", "tls-cert": cert.read_text(), "tls-key": key.read_text(),
             "ca": other + cert.read_text(), "identity": make_identity()[0]}
    for flag, text in texts.items():
        (tmp_path / flag).write_bytes(SPACED[form](text))
    with Daemon(*[f"--{flag}={tmp_path / flag}" for flag in texts]) as daemon:
        context = ssl.create_default_context(cafile=cert)
        daemon.connect = lambda: HTTPSConnection("127.0.0.1", daemon.port, context=context)
        cli = Cli(tmp_path, MAYFLY_URL=daemon.url, MAYFLY_TOKEN=TOKEN, MAYFLY_CA="ca")
        assert cli.json("ls") == {"sessions": []}


def test_every_certificate_of_a_joined_bundle_is_trusted(tmp_path):
    cert, key = self_signed(tmp_path)
    ours, other = cert.read_text(), self_signed(tmp_path, stem="other")[0].read_text()
    with Daemon("--tls-cert", cert, "--tls-key", key) as daemon:
        context = ssl.create_default_context(cafile=cert)
        daemon.connect = lambda: HTTPSConnection("127.0.0.1", daemon.port, context=context)
        cli = Cli(tmp_path, MAYFLY_URL=daemon.url, MAYFLY_TOKEN=daemon.token, MAYFLY_CA="ca")
        for bundle in [(other.rstrip() + ours).encode(), (other + ours).replace("\n", " ").encode(),
                       other.encode("utf-8-sig") + ours.encode("utf-8-sig"),
                       f"# Société\n{ours}".encode("latin-1")]:
            (tmp_path / "ca").write_bytes(bundle)
            assert cli.json("ls") == {"sessions": []}
        (tmp_path / "ca").write_text(other)
        assert "certificate" in cli.fails("ls")


def test_the_daemon_refuses_a_bad_file_at_its_start(tmp_path):
    cert, key = self_signed(tmp_path)
    pem, (identity, recipient) = cert.read_text(), make_identity()
    locked = subprocess.check_output(["openssl", "pkey", "-in", key, "-aes128", "-passout=pass:x"])
    secret = identity.split()[-1]
    for flag, content, said in [
        ("--ca", key.read_bytes(), "holds no certificate, but a private key"),
        ("--ca", ssl.PEM_cert_to_DER_cert(pem), "not a PEM file"),
        ("--ca", (pem + pem[:200]).encode(), "block 2 has no END line"),
        ("--ca", (pem + pem[:100] + pem[200:]).encode(), "certificate 2 is damaged"),
        ("--tls-key", self_signed(tmp_path, stem="other")[1].read_bytes(), "not the key of"),
        ("--tls-key", locked, "has a passphrase"),
        ("--tls-key", pem.encode(), "holds no private key"),
        ("--identity", recipient.encode(), "holds a public key"),
        ("--identity", (secret[:-1] + "QP"[secret[-1] == "Q"]).encode(), "cut or mistyped"),
        ("--identity", b"# nothing\n", "holds no AGE-SECRET-KEY-1"),
        ("--token-file", f"{TOKEN}\n{TOKEN}\n".encode(), "must hold one line"),
        ("--metrics-token-file", b"short\n", "16 to 512"),
    ]:
        (tmp_path / "file").write_bytes(content)
        flags = [flag, tmp_path / "file", *(["--tls-cert", cert] if flag == "--tls-key" else [])]
        done = subprocess.run(
            [MAYFLY, "serve", "--listen", "127.0.0.1:0", "--state-dir", tmp_path / "state", *flags],
            capture_output=True, text=True, timeout=30)
        assert done.returncode == 1 and f"{flag}: " in done.stderr and said in done.stderr
        assert secret[20:40] not in done.stderr and TOKEN not in done.stderr

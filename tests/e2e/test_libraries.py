"""Where a library or the kernel does something other than a reader of our code would assume."""

import json
import socket

import pytest
import websocket

from harness.guest import python, shell


@pytest.fixture(scope="module")
def session(daemon):
    with daemon.open(grants=["exec", "files", "cdp"]) as opened:
        yield opened


@pytest.mark.parametrize(
    "lengths",
    [
        "Content-Length: 0\r\nContent-Length: 5",
        "Content-Length: 5\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: gzip, chunked",
    ],
)
def test_a_body_whose_length_is_in_doubt_ends_the_connection(session, lengths):
    with socket.create_connection(("127.0.0.1", session.daemon.port), timeout=30) as connection:
        connection.sendall(
            f"PUT {session.path}/files/doubt HTTP/1.1\r\nHost: localhost\r\n"
            f"Authorization: Bearer {session.tokens['agent']}\r\n{lengths}\r\n\r\n".encode()
        )
        reply = connection.makefile("rb").read()
    assert reply.startswith(b"HTTP/1.1 400") and b"invalid_length" in reply
    shell(session, "test ! -e doubt")


def test_a_devtools_command_cannot_travel_inside_another(session):
    url = session.daemon.url.replace("http", "ws") + session.path + "/cdp"
    header = [f"Authorization: Bearer {session.tokens['agent']}"]
    client = websocket.create_connection(url, header=header, suppress_origin=True, timeout=30)
    inner = json.dumps({"id": 1, "method": "Browser.getVersion"})
    client.send(
        json.dumps({"id": 1, "method": "Target.sendMessageToTarget", "params": {"message": inner}})
    )
    assert "flatten" in json.loads(client.recv())["error"]["message"]
    client.close()


def test_the_downloads_folder_can_be_renamed_though_home_is_an_overlay(session):
    source = "import os; os.rename('Downloads', 'renamed'); print(int(os.path.isdir('renamed')))"
    assert python(session, source) == 1
    shell(session, "mv renamed Downloads")

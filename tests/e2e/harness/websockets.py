"""The server's end of a WebSocket, for a Site's handler. Messages are under 126 bytes."""

import base64
import hashlib


def accept_websocket(handler):
    key = handler.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
    accept = base64.b64encode(hashlib.sha1(key.encode()).digest())
    handler.wfile.write(b"HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
                        b"Sec-WebSocket-Accept: %s\r\n\r\n" % accept)
    handler.close_connection = True


def receive_text(handler):
    size, mask = handler.rfile.read(2)[1] & 0x7f, handler.rfile.read(4)
    return bytes(byte ^ mask[at % 4] for at, byte in enumerate(handler.rfile.read(size))).decode()


def send_text(handler, text):
    handler.wfile.write(bytes([0x81, len(text.encode())]) + text.encode())

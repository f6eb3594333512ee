"""Stands where the keeper does, to test one of its programs alone."""

import itertools
import json
import queue
import socket
import struct
import subprocess
import threading
from collections import defaultdict, namedtuple

Message = namedtuple("Message", "body blob fds id")


class Refused(Exception):
    """The program's error: args[0] is {"status", "code", "message"}."""


class Peer:
    def __init__(self, connection):
        self.connection = connection
        self.ids = itertools.count(1)
        self.inbox = defaultdict(queue.Queue)
        self.sending = threading.Lock()
        self.process = None
        threading.Thread(target=self.listen, daemon=True).start()

    @classmethod
    def spawn(cls, *command, **options):
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                ["sh", "-c", 'exec "$@" 3<&0 </dev/null', "sh", *command], stdin=theirs, **options)
        peer = cls(ours)
        peer.process = process
        return peer

    def listen(self):
        while True:
            try:
                header, fds, _, _ = socket.recv_fds(self.connection, 1, 4)
                sizes = struct.unpack("<III", header + self.read(11))
                frame, blob = json.loads(self.read(sizes[0])), self.read(sizes[1])
            except (OSError, struct.error):
                return
            if "op" in frame:
                self.inbox[frame["op"]].put(Message(frame["args"], blob, fds, frame.get("id")))
            elif "cancel" in frame:
                self.inbox["cancel"].put(Message({}, blob, fds, frame["cancel"]))
            else:
                self.inbox[frame["re"]].put(Message(frame, blob, fds, None))

    def read(self, size):
        data = bytearray()
        while len(data) < size:
            if not (chunk := self.connection.recv(size - len(data))):
                raise ConnectionError
            data += chunk
        return bytes(data)

    def send(self, frame, blob=b"", fds=()):
        text = json.dumps(frame).encode()
        with self.sending:
            header = struct.pack("<III", len(text), len(blob), len(fds))
            socket.send_fds(self.connection, [header], fds)
            self.connection.sendall(text + blob)

    def begin(self, op, args=None, **attached):
        number = next(self.ids)
        answers = self.inbox[number]
        self.send({"id": number, "op": op, "args": args or {}}, **attached)
        return number, answers

    def finish(self, begun, timeout=60):
        answer = begun[1].get(timeout=timeout)
        if "error" in answer.body:
            raise Refused(answer.body["error"])
        return answer._replace(body=answer.body["result"])

    def call(self, op, args=None, **attached):
        return self.finish(self.begin(op, args, **attached))

    def notify(self, op, args=None, **attached):
        self.send({"op": op, "args": args or {}}, **attached)

    def expect(self, op, timeout=30):
        """The program's next call or notice of this name."""
        return self.inbox[op].get(timeout=timeout)

    def answer(self, call, result=None, **attached):
        self.send({"re": call.id, "result": result or {}}, **attached)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.connection.shutdown(socket.SHUT_RDWR)
        self.connection.close()
        if self.process:
            self.process.wait(30)

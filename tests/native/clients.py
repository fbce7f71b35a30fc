"""A client's half of the listener's handshake."""

import os
import socket
import struct

from tests.native.processes import PATIENCE


def dial(listener_path) -> socket.socket:
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(PATIENCE)
    client.connect(listener_path)
    return client


def greet(client) -> tuple[int, int, int]:
    """The client's context id, the mux's, and the mux's pid."""
    client.sendall(struct.pack(">L", os.getpid()))
    return struct.unpack(">LLL", client.recv(12))


def assert_serves(listener):
    with dial(listener.path) as client:
        context_id, _, _ = greet(client)
        served, pid, given_id = listener.accept(PATIENCE)
        with served:
            assert (pid, given_id) == (os.getpid(), context_id)
            client.sendall(b"ping")
            assert served.recv(4) == b"ping"

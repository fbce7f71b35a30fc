"""A mock mux passes on frames whose source is a target, context 7, before each answer of its own."""

import os
import socket
import struct
import tempfile
import threading

import mitogen.core
from ansible.plugins.loader import init_plugin_loader

from ansible_myelin import _native

init_plugin_loader()

from ansible_myelin._mitogen.link import LinkRouter  # noqa: E402

HEADER = struct.Struct(mitogen.core.Message.HEADER_FMT)
MUX, TARGET, WORKER = 0, 7, 1 << 31


def mux(server):
    link = server.accept()[0].makefile("rwb", 0)
    link.read(4)
    link.write(struct.pack(">LLL", WORKER, MUX, os.getpid()))
    while head := link.read(HEADER.size):
        *_, reply_to, size = HEADER.unpack(head)
        link.read(size)
        for destination, source, handle, data in (
            (WORKER, TARGET, mitogen.core.DEL_ROUTE, b"8"),
            (WORKER, MUX, mitogen.core.DEL_ROUTE, b"9"),
            (WORKER, TARGET, reply_to, b"from a target"),
            (WORKER + 1, MUX, reply_to, b"for another worker"),
            (WORKER, MUX, reply_to, b"from the mux"),
        ):
            fields = (destination, source, source, handle, 0, len(data))
            link.write(HEADER.pack(mitogen.core.Message.ENC_BIN, *fields) + data)


with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
    server.bind(folder + "/s")
    server.listen()
    threading.Thread(target=mux, args=(server,), daemon=True).start()
    router = LinkRouter(folder + "/s")
    lost = []
    for number in (8, 9):
        mitogen.core.listen(router.context_by_id(number), "disconnect", lambda number=number: lost.append(number))
    answer = router.ask(_native.Router.LEASE, b"key")
assert (answer, lost) == (b"from the mux", [9]), (answer, lost)

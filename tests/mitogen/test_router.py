"""The same frames through Mitogen's router, alone and with the native one, must come out the same."""

import contextlib
import logging
import socket
import struct
import types

import pytest

pytest.importorskip("mitogen")

import mitogen.core
import mitogen.master
from mitogen.core import ADD_ROUTE, DEL_ROUTE, IS_DEAD, Message

from ansible_myelin._mitogen.mux.bridge import Bridge

MUX, TARGET, OTHER, BEHIND, NOWHERE, WORKER, IDLE = 0, 1, 2, 3, 99, 1 << 31, (1 << 31) + 1
ECHO = 500
HANG_UP = None


def frame(to, source, *, authority=None, handle=1000, reply_to=0, data=b"data", signature=Message.ENC_BIN):
    authority = source if authority is None else authority
    return struct.pack(Message.HEADER_FMT, signature, to, source, authority, handle, reply_to, len(data)) + data


ADD_BEHIND = TARGET, frame(MUX, TARGET, handle=ADD_ROUTE, data=b"3:behind")
# Each case: who sends what; who then hears something, or is dropped; how many frames need no Python.
CASES = {
    "good": (
        [
            (WORKER, frame(TARGET, WORKER, reply_to=7, signature=Message.ENC_PKL)),
            (TARGET, frame(WORKER, TARGET, handle=7, data=bytes(range(256)) * 200)),
            (WORKER, frame(IDLE, WORKER, data=b"") * 2),
        ],
        {TARGET, WORKER, IDLE},
        4,
    ),
    "forged source": ([(TARGET, frame(WORKER, OTHER, authority=TARGET, reply_to=7))], set(), 0),
    "forged authority": ([(TARGET, frame(WORKER, TARGET, authority=id_)) for id_ in (MUX, WORKER, OTHER)], set(), 0),
    "forged by a worker": ([(WORKER, frame(TARGET, IDLE)), (WORKER, frame(TARGET, MUX))], set(), 0),
    "target to target": ([(TARGET, frame(OTHER, TARGET, reply_to=7)), (TARGET, frame(OTHER, TARGET))], {TARGET}, 0),
    "no route": ([(WORKER, frame(NOWHERE, WORKER, reply_to=7)), (OTHER, frame(NOWHERE, OTHER))], {WORKER}, 0),
    "no such handle": ([(WORKER, frame(MUX, WORKER, handle=4000, reply_to=7))], {WORKER}, 0),
    "a target asks for a notice": ([(TARGET, frame(MUX, TARGET, handle=201, reply_to=7))], {TARGET}, 0),
    "bad signature": ([(TARGET, frame(WORKER, TARGET, signature=0x1234))], {TARGET}, 0),
    "dead replies": (
        [(TARGET, frame(WORKER, TARGET, reply_to=IS_DEAD)), (OTHER, frame(NOWHERE, OTHER, reply_to=IS_DEAD))],
        {WORKER},
        1,
    ),
    "a target hangs up": (
        [(WORKER, frame(TARGET, WORKER)), (TARGET, HANG_UP), (WORKER, frame(TARGET, WORKER, reply_to=7))],
        {TARGET, WORKER},
        1,
    ),
    "a route comes and goes": (
        [
            ADD_BEHIND,
            (WORKER, frame(BEHIND, WORKER)),
            (TARGET, frame(WORKER, BEHIND)),
            (OTHER, frame(MUX, OTHER, handle=DEL_ROUTE, data=b"3")),
            (TARGET, frame(MUX, TARGET, handle=DEL_ROUTE, data=b"3")),
            (TARGET, frame(IDLE, BEHIND)),
            (WORKER, frame(BEHIND, WORKER, reply_to=7)),
        ],
        {TARGET, WORKER},
        2,
    ),
    "a route cannot be stolen": (
        [(OTHER, frame(MUX, OTHER, handle=ADD_ROUTE, data=b"1:thief")), (WORKER, frame(TARGET, WORKER))],
        {TARGET},
        1,
    ),
}


@pytest.fixture(autouse=True)
def nothing_kept(leftovers):
    """A captured log record would keep a router alive, and Mitogen keeps its latches' sockets for reuse."""
    logging.disable()
    yield
    logging.disable(logging.NOTSET)
    mitogen.core.Latch._on_fork()


class Mux:
    """A router with two targets and two workers, whose far ends the test holds."""

    def __init__(self, *, bridged):
        self.broker = mitogen.master.Broker(install_watcher=False)
        self.router = mitogen.master.Router(broker=self.broker)
        self.router.unidirectional = True
        self.router.add_handler(lambda message: message.is_dead or message.reply(None), ECHO)
        self.bridge = self.broker.defer_sync(lambda: Bridge(self.router)) if bridged else None
        self.ends = {}
        self.heard = {}
        for id_ in (TARGET, OTHER, WORKER, IDLE):
            near, self.ends[id_] = socket.socketpair()
            self.ends[id_].settimeout(30)
            self.broker.defer_sync(lambda id_=id_, near=near: self._connect(id_, near))
        self._settle(TARGET)

    def _connect(self, id_, near):
        if self.bridge and id_ >= WORKER:
            self.bridge._accept(types.SimpleNamespace(accept=lambda _: (near, id_, id_)))
            return
        stream = mitogen.core.MitogenProtocol.build_stream(self.router, id_, auth_id=MUX if id_ >= WORKER else None)
        stream.name = f"peer{id_}"
        near.setblocking(False)
        stream.accept(near, near)
        self.router.register(self.router.context_class(self.router, id_), stream)
        if id_ < WORKER:
            self.router.route_monitor.notice_stream(stream)

    def _receive(self, id_):
        """The next frame, or nothing at the end of the stream."""

        def read(size):
            data = b""
            while len(data) < size and (more := self.ends[id_].recv(size - len(data))):
                data += more
            return data

        if header := read(Message.HEADER_LEN):
            *fields, size = struct.unpack(Message.HEADER_FMT, header)
            return *fields, read(size)
        return None

    def _settle(self, first):
        """Whatever a frame causes comes before the answer to a later echo."""
        for id_ in sorted(self.ends, key=lambda id_: id_ != first):
            with contextlib.suppress(BrokenPipeError):
                self.ends[id_].sendall(frame(MUX, id_, handle=ECHO, reply_to=ECHO))
            try:
                while (found := self._receive(id_)) and found[4] != ECHO:
                    self.heard.setdefault(id_, []).append(found)
            except ConnectionResetError:
                found = None
            if found is None:
                self.heard.setdefault(id_, []).append("dropped")
                self.ends.pop(id_).close()

    def feed(self, sender, data):
        if data is HANG_UP:
            self.ends[sender].shutdown(socket.SHUT_WR)
        else:
            self.ends[sender].sendall(data)
        self._settle(sender)

    def close(self):
        for end in self.ends.values():
            end.close()
        self.broker.shutdown()
        self.broker.join()


def route(steps, *, bridged):
    with contextlib.closing(Mux(bridged=bridged)) as mux:
        for step in steps:
            mux.feed(*step)
        return mux.heard, mux.bridge and mux.bridge.native.forwarded()


@pytest.mark.parametrize("case", CASES)
def test_both_routers_agree(case):
    steps, hearers, native_frames = CASES[case]
    expected, _ = route(steps, bridged=False)
    heard, forwarded = route(steps, bridged=True)
    assert heard == expected
    assert set(heard) == hearers
    assert forwarded == native_frames
    if case in ("a target hangs up", "a route comes and goes"):
        assert DEL_ROUTE in [handle for _, _, _, _, handle, _, _ in heard[WORKER]]

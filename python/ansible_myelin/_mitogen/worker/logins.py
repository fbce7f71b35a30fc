"""A worker's requests to logins on targets, through the mux."""

import contextlib
import functools
import hashlib
import json
import os
import re
import struct
import subprocess
import sys
import threading
import time
import zlib
from collections.abc import Iterator
from typing import Any

import mitogen.core
from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ansible_myelin import _native
from ansible_myelin._insight import transports
from ansible_myelin._insight.transports import Cause
from ansible_myelin._mitogen import wire
from ansible_myelin._mitogen.link import LinkRouter, MuxDied, dial
from ansible_myelin._mitogen.target import frames, ledger
from ansible_myelin._patching import Function

Ended = tuple[int, bytes, bytes]
Reply = tuple[dict[str, Any], list[bytes]]

# What starting Python may take, beyond the connection's timeout.
STARTING_SECONDS = 20
# A request is given a second more to arrive for each so many bytes.
_SLOWEST_LINK = 16 << 10
_LAST_HEARD = "last heard"
# Where the zip starts in a module's script. It is in base 64, and a login gets each one once.
_LIBRARY = re.compile(rb"\n(zip_data=|    ZIPDATA = )")


class UseStock(Exception):
    """Nothing of the command has run."""

    def __init__(self, why: Cause) -> None:
        self.why = why


class Lost(AnsibleConnectionFailure):
    """The connection ended, and the command may have run."""


class _Unheard(Exception):
    """The login has not said that it has the request."""

    @property
    def is_silence(self) -> bool:
        return isinstance(self.__cause__, mitogen.core.TimeoutError)


class Session:
    """What a connection plugin adds to a module's command, and makes of its result. A container's does nothing."""

    request: dict[str, Any] = {}  # noqa: RUF012
    password = b""

    def conclude(self, reply: dict[str, Any], stdout: bytes, stderr: bytes, by_stock: Function) -> Ended:
        return reply["rc"] if reply["rc"] >= 0 else 128 - reply["rc"], stdout, stderr

    def retry(self, error: Exception, by_stock: Function) -> Ended:
        raise error


class Way:
    """How a login is made for one kind of connection. Any step may raise `UseStock`."""

    address: str
    # How long a login may take to say that it has a request, and after how long a silence it is tested first.
    patience: int
    quiet_seconds = 0.0
    # The command that asks for the user's home, if the answer, and the making of folders, may be taken on trust.
    own_home: str | None = None

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    @property
    def command(self) -> list[str]:
        """The words to put before a shell's script."""
        raise NotImplementedError

    @property
    def identity(self) -> list[str]:
        """Jobs for which this is the same share a login."""
        raise NotImplementedError

    def reach(self, is_pipelined: bool) -> dict[str, Any] | None:
        """Stock makes the first contact, so that a failure has stock's message. Describes ssh's master."""
        raise NotImplementedError

    def try_stock(self, is_pipelined: bool) -> int:
        command, data = ("/bin/sh -c 'cat >/dev/null'", b"\n") if is_pipelined else ("true", None)
        try:
            return int(type(self.connection).exec_command(self.connection, command, data, False)[0])
        except AnsibleError:
            transports.note(Cause.NOT_REACHED)
            raise

    def wake(self, pid: int) -> None:
        with contextlib.suppress(OSError, subprocess.SubprocessError, UseStock):
            command, seconds = [*self.command, f"kill -CONT {pid}"], self.patience + STARTING_SECONDS
            subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds)

    def is_current(self, master: Any) -> bool:
        return True

    def session(self, login: "Login", is_pipelined: bool) -> Session:
        return Session()


class Muxes:
    def __init__(self, paths: list[str]) -> None:
        self._paths = paths
        self._forget_links()
        os.register_at_fork(after_in_child=self._forget_links)

    def _forget_links(self) -> None:
        self._links: dict[str, LinkRouter] = {}
        self._lock = threading.Lock()

    def link_for(self, address: str) -> LinkRouter:
        path = self._paths[zlib.crc32(address.encode(errors="replace")) % len(self._paths)]
        with self._lock:
            if path not in self._links or self._links[path].is_dead:
                self._links[path] = dial(path, lambda: time.sleep(0.01))
            return self._links[path]

    def ask(self, address: str, handle: int, key: str) -> tuple[LinkRouter, bytes]:
        try:
            link = self.link_for(address)
            return link, link.ask(handle, key.encode())
        except MuxDied:
            # This job was not using it yet.
            link = self.link_for(address)
            return link, link.ask(handle, key.encode())

    def anchor(self) -> tuple[Any, ...]:
        """The facts of the mux's, for modules on the controller."""
        if sys.platform != "linux":
            raise UseStock(Cause.CANNOT_START)
        try:
            return tuple(_call(self.link_for(""), "anchor"))
        except MuxDied:
            # This job was not using it yet.
            return tuple(_call(self.link_for(""), "anchor"))

    def tell_all(self, method: str, **arguments: Any) -> None:
        """On links of their own, since the controller may keep none. A dead mux has no connections to close."""
        for path in self._paths:
            with (
                contextlib.suppress(MuxDied, FileNotFoundError, ConnectionError, EOFError),
                contextlib.closing(LinkRouter(path)) as link,
            ):
                _call(link, method, **arguments)


def _call(link: LinkRouter, method: str, **arguments: Any) -> Any:
    return link.context_by_id(link.mux_id).call_service(wire.LOGIN_SERVICE, method, **arguments)


def _post(link: LinkRouter, context_id: int, key: str, notice: bytes) -> None:
    header = struct.pack(">LL", context_id, len(key.encode()))
    link.send(link.mux_id, _native.Router.POST, header + key.encode() + notice)


class _Exchange:
    """One frame, sent to a login."""

    def __init__(self, link: LinkRouter, facts: dict[str, Any], way: Way, frame: bytes = b"") -> None:
        self._link, self._facts, self._way = link, facts, way
        self._patience, self._sending_seconds = way.patience or STARTING_SECONDS, len(frame) / _SLOWEST_LINK
        self._receiver = mitogen.core.Receiver(link, respondent=link.context_by_id(facts["id"]))
        link.send(facts["id"], frames.HANDLE, frame, self._receiver.handle)

    def close(self) -> None:
        self._receiver.close()

    def await_receipt(self) -> None:
        try:
            self._receiver.get(self._patience + self._sending_seconds)
        except (mitogen.core.ChannelError, mitogen.core.TimeoutError, MuxDied) as error:
            raise _Unheard from error

    def await_reply(self) -> Reply:
        """A command may take any time, but it may also have stopped the login."""
        while True:
            try:
                return frames.unpack(self._receiver.get(self._patience).data)
            except mitogen.core.ChannelError:
                raise Lost("The connection was lost while a command was running.") from None
            except mitogen.core.TimeoutError:
                self._wake_if_silent()

    def _wake_if_silent(self) -> None:
        try:
            _probe(self._link, self._facts, self._way)
        except _Unheard as error:
            if error.is_silence and (pid := ledger.owner_of(self._facts["ledger"])):
                self._way.wake(pid)


def _probe(link: LinkRouter, facts: dict[str, Any], way: Way) -> None:
    with contextlib.closing(_Exchange(link, facts, way)) as exchange:
        exchange.await_receipt()


class _Late(contextlib.ExitStack):
    """Keeps a silent login from being closed, since it may have begun the command and only be slow to say so."""

    _exchange: _Exchange | None = None

    def keep(self, exchange: _Exchange, held: contextlib.ExitStack) -> None:
        self._exchange = exchange
        self.enter_context(held.pop_all())

    def await_reply(self, asked_before: list[str]) -> Reply:
        exchange, self._exchange = self._exchange, None
        # If several were asked, there is no telling which has it.
        if exchange and len(asked_before) == 1:
            with contextlib.suppress(_Unheard):
                exchange.await_receipt()
                if (reply := exchange.await_reply())[0].get("refused") != frames.MAY_HAVE_BEGUN:
                    return reply
        raise Lost("The connection was lost, and the command may have begun.")


class Login:
    """One user's login on one host, which may not have been made yet. All that lasts is kept by the mux."""

    def __init__(self, muxes: Muxes, way: Way) -> None:
        self._muxes, self.way = muxes, way

    @functools.cached_property
    def _key(self) -> str:
        return hashlib.sha256(json.dumps(self.way.identity).encode()).hexdigest()

    @contextlib.contextmanager
    def _leased(self) -> Iterator[tuple[LinkRouter, dict[str, Any] | None]]:
        link, notice = self._muxes.ask(self.way.address, _native.Router.LEASE, self._key)
        facts = json.loads(notice) if notice else None
        try:
            yield link, facts
        finally:
            if facts:
                link.send(link.mux_id, _native.Router.RELEASE, facts["id"].to_bytes(4))

    def recall(self, question: str) -> bytes:
        return self._muxes.ask(self.way.address, _native.Router.READ, f"{self._key} {question}")[1]

    def remember(self, question: str, answer: bytes) -> None:
        """For every worker, and for as long as the login lasts."""
        with self._leased() as (link, facts):
            if facts:
                _post(link, facts["id"], f"{self._key} {question}", answer)

    def tell(self, request: dict[str, Any]) -> bool:
        """Whether there is a login to send it to."""
        with self._leased() as (link, facts):
            if facts:
                link.send(facts["id"], frames.HANDLE, frames.pack(request))
        return bool(facts)

    def ask(self, request: dict[str, Any], *blobs: bytes) -> Reply:
        """A request that no login has begun goes to a new one. None is begun twice."""
        asked_before: list[str] = []
        request = request | {"id": os.urandom(8).hex() + "\n", "asked_before": asked_before}
        try:
            with contextlib.closing(_Late()) as late:
                for _ in range(4):
                    if reply := self._attempt(request, list(blobs), late):
                        return reply
                    self._connect(is_pipelined=bool(blobs[1]))
            raise UseStock(Cause.CANNOT_SERVE)
        except UseStock:
            if asked_before:
                raise Lost("The connection was lost, and the command may have begun.") from None
            raise

    def _attempt(self, request: dict[str, Any], blobs: list[bytes], late: _Late) -> Reply | None:
        with contextlib.ExitStack() as held:
            link, facts = held.enter_context(self._leased())
            if facts is None:
                return None
            reply, is_silent = None, False
            try:
                if self.way.is_current(facts["master"]):
                    reply = self._send(link, facts, request, blobs, held, late)
            except _Unheard as error:
                is_silent = error.is_silence
        if reply is None or reply[0].get("refused") == frames.OUTDATED:
            with contextlib.suppress(MuxDied):
                # This login has kept ssh's master from expiring, and stock would now wait on a silent one for good.
                _call(link, "retire", context_id=facts["id"], stop_master=is_silent)
            return None
        if "error" in reply[0]:
            raise AnsibleError(f"Myelin's transport failed on the target: {reply[0]['error']}")
        return reply

    def _send(
        self,
        link: LinkRouter,
        facts: dict[str, Any],
        request: dict[str, Any],
        blobs: list[bytes],
        held: contextlib.ExitStack,
        late: _Late,
    ) -> Reply:
        # A host that has restarted has no ledger, and a paused container would begin the command later. Unlike the
        # monotonic clock, this one runs while the controller is suspended.
        if abs(time.time() - float(self.recall(_LAST_HEARD) or 0)) >= self.way.quiet_seconds:
            _probe(link, facts, self.way)
        libraries = list(self._take_libraries(facts["id"], blobs))
        frame = frames.pack(request | {"libraries": libraries}, *blobs)
        exchange = held.enter_context(contextlib.closing(_Exchange(link, facts, self.way, frame)))
        try:
            exchange.await_receipt()
        except _Unheard as error:
            # The mux says so of a message that it could not pass on.
            if not str(error.__cause__).startswith("no route to"):
                request["asked_before"].append(facts["ledger"])
                if error.is_silence:
                    late.keep(exchange, held)
            raise
        reply = exchange.await_reply()
        if reply[0].get("refused") == frames.MAY_HAVE_BEGUN:
            reply = late.await_reply(request["asked_before"])
        # This login has read their ledgers.
        request["asked_before"].clear()
        for _, _, digest, is_included in libraries:
            if is_included:
                _post(link, facts["id"], f"{self._key} {facts['id']} {digest}", b"sent")
        self._note_heard(link, facts)
        return reply

    def _take_libraries(self, login_id: int, blobs: list[bytes]) -> Iterator[tuple[int, int, str, bool]]:
        """Cuts the zip out of a script, and adds it as the last blob if the login lacks it."""
        for index, blob in enumerate(blobs):
            if blob.startswith(b"#!") and (found := _LIBRARY.search(blob)):
                start = found.end()
                library = blob[start : max(start, blob.find(b"\n", start))]
                blobs[index] = blob[:start] + blob[start + len(library) :]
                digest = hashlib.sha256(library).hexdigest()
                is_included = not self.recall(f"{login_id} {digest}")
                blobs += [library] * is_included
                yield index, start, digest, is_included
                return

    def _note_heard(self, link: LinkRouter, facts: dict[str, Any]) -> None:
        _post(link, facts["id"], f"{self._key} {_LAST_HEARD}", str(time.time()).encode())

    def _connect(self, is_pipelined: bool) -> None:
        way, link = self.way, self._muxes.link_for(self.way.address)
        with contextlib.suppress(MuxDied):
            answer = _call(link, "refusal", key=self._key)
            if answer is None:
                how = {"address": way.address, "command": way.command, "timeout": STARTING_SECONDS + way.patience}
                answer = _call(link, "connect", key=self._key, master=way.reach(is_pipelined), **how)
            if isinstance(answer, str):
                raise UseStock(Cause[answer])
            _post(link, answer["id"], self._key, json.dumps(answer).encode())
            self._note_heard(link, answer)

"""A worker's requests to logins on targets, through the mux."""

import contextlib
import os
import struct
import subprocess
import threading
import time
import zlib
from collections.abc import Iterator
from typing import Any

import mitogen.core

from ansible_myelin import _native
from ansible_myelin._mitogen import wire
from ansible_myelin._mitogen.link import LinkRouter, MuxDied, dial
from ansible_myelin._mitogen.target import frames

Reply = tuple[dict[str, Any], list[bytes]]

# No host restarts, and no firewall forgets a connection, in less time.
_QUIET_SECONDS = 3.0
_LAST_HEARD = "last heard"


class Lost(Exception):
    """The connection ended, and the request may have been carried out."""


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


def _post(link: LinkRouter, context_id: int, key: bytes, notice: bytes) -> None:
    link.send(link.mux_id, _native.Router.POST, struct.pack(">LL", context_id, len(key)) + key + notice)


def _send(link: LinkRouter, context_id: int, frame: bytes) -> Any:
    receiver = mitogen.core.Receiver(link, persist=False, respondent=link.context_by_id(context_id))
    link.send(context_id, frames.HANDLE, frame, receiver.handle)
    return receiver


class Login:
    """One user's login on one host, which may not have been made yet. An empty command means the controller."""

    def __init__(self, muxes: Muxes, key: str, address: str, command: list[str], timeout: int, *, is_ssh: bool) -> None:
        self._muxes, self._key, self._address, self._command = muxes, key, address, command
        self._timeout, self._is_ssh = timeout, is_ssh

    def _ask_mux(self, handle: int, key: str) -> tuple[LinkRouter, bytes]:
        try:
            link = self._muxes.link_for(self._address)
            return link, link.ask(handle, key.encode())
        except MuxDied:
            # This job was not using it yet.
            link = self._muxes.link_for(self._address)
            return link, link.ask(handle, key.encode())

    def has_failed(self, python: str) -> bool:
        return bool(self._ask_mux(_native.Router.READ, self._key + python)[1])

    def connect(self, python: str, timeout: int) -> str | None:
        """Why there is no connection, if there is none."""
        link = self._muxes.link_for(self._address)
        how = {"key": self._key, "address": self._address, "command": self._command}
        try:
            answer: int | str = _call(link, "connect", python=python, timeout=timeout, **how)
        except MuxDied:
            return None
        if isinstance(answer, int):
            _post(link, answer, self._key.encode(), str(answer).encode())
            self._note_heard(link, answer)
            return None
        if answer == frames.CANNOT_START:
            _post(link, link.mux_id, (self._key + python).encode(), b"failed")
        return answer

    @contextlib.contextmanager
    def _leased(self) -> Iterator[tuple[LinkRouter, int | None]]:
        link, notice = self._ask_mux(_native.Router.LEASE, self._key)
        try:
            yield link, int(notice) if notice else None
        finally:
            if notice:
                link.send(link.mux_id, _native.Router.RELEASE, int(notice).to_bytes(4))

    def retire_others(self) -> None:
        """Other users' logins on this host, whose processes would keep their accounts from being changed."""
        self._muxes.tell_all("retire", address=self._address, kept=self._key)

    def recall(self, question: str) -> bytes:
        return self._ask_mux(_native.Router.READ, f"{self._key} {question}")[1]

    def remember(self, question: str, answer: bytes) -> None:
        """For every worker, and for as long as the connection lasts."""
        with self._leased() as (link, context_id):
            if context_id is not None:
                _post(link, context_id, f"{self._key} {question}".encode(), answer)

    def tell(self, request: dict[str, Any]) -> bool:
        """Whether there is a connection to send it on."""
        with self._leased() as (link, context_id):
            if context_id is not None:
                link.send(context_id, frames.HANDLE, frames.pack(request))
        return context_id is not None

    def _note_heard(self, link: LinkRouter, context_id: int) -> None:
        # A container can be stopped or paused from one task to the next, so it is tested each time.
        if self._is_ssh:
            # Unlike the monotonic clock, this one runs while the controller is suspended.
            _post(link, context_id, f"{self._key} {_LAST_HEARD}".encode(), str(time.time()).encode())

    def _is_there(self, link: LinkRouter, context_id: int) -> bool:
        """A connection can die unseen while it is idle. Found out by sending a module, that would cost the job."""
        if not self._command or abs(time.time() - float(self.recall(_LAST_HEARD) or 0)) < _QUIET_SECONDS:
            return True
        try:
            _send(link, context_id, frames.pack({"do": "nothing", "first": []})).get(self._timeout or None)
        except (mitogen.core.ChannelError, MuxDied):
            return False
        except mitogen.core.TimeoutError:
            if self._is_ssh:
                # This login has kept ssh's master from expiring, and stock would now wait on it for good.
                program, *rest = self._command
                subprocess.run([program, "-O", "stop", *rest], stdin=subprocess.DEVNULL, capture_output=True)
            return False
        return True

    def _exchange(self, link: LinkRouter, context_id: int, frame: bytes) -> Reply | None:
        receiver = _send(link, context_id, frame)
        try:
            reply = frames.unpack(receiver.get().data)
        except mitogen.core.ChannelError as error:
            # The mux says so of a message that it could not pass on.
            if str(error).startswith("no route to"):
                return None
            raise Lost from None
        except BaseException:
            # A timeout. As in stock, only a local module can be ended.
            if not self._command:
                link.send(context_id, frames.HANDLE, frames.pack({"do": "abandon", "handle": receiver.handle}))
            raise
        self._note_heard(link, context_id)
        return reply

    def ask(self, request: dict[str, Any], *blobs: bytes) -> Reply | None:
        """None means that there is no connection, and that nothing has been done."""
        with self._leased() as (link, context_id):
            if context_id is None:
                return None
            is_there = self._is_there(link, context_id)
            reply = self._exchange(link, context_id, frames.pack(request, *blobs)) if is_there else None
        if not is_there or (reply and reply[0].get("refused") == frames.OUTDATED):
            with contextlib.suppress(MuxDied):
                _call(link, "retire", context_id=context_id)
            return None
        return reply

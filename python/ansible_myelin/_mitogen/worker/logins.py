"""A worker's requests to logins on targets, through the mux."""

import contextlib
import functools
import hashlib
import json
import os
import re
import struct
import time
from collections.abc import Iterator
from typing import Any

from ansible.errors import AnsibleError

from ansible_myelin import _native
from ansible_myelin._insight.transports import Cause
from ansible_myelin._mitogen.link import LinkRouter, MuxDied
from ansible_myelin._mitogen.target import frames
from ansible_myelin._mitogen.worker.exchange import Exchange, Late, Lost, Reply, Unheard, probe
from ansible_myelin._mitogen.worker.muxes import Muxes, call_mux
from ansible_myelin._mitogen.worker.ways import STARTING_SECONDS, UseStock, Way

_LAST_HEARD = "last heard"
# Where the zip starts in a module's script. It is in base 64, and a login gets each one once.
_LIBRARY = re.compile(rb"\n(zip_data=|    ZIPDATA = )")


def _post(link: LinkRouter, context_id: int, key: str, notice: bytes) -> None:
    header = struct.pack(">LL", context_id, len(key.encode()))
    link.send(link.mux_id, _native.Router.POST, header + key.encode() + notice)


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
            with contextlib.closing(Late()) as late:
                for _ in range(4):
                    if reply := self._attempt(request, list(blobs), late):
                        return reply
                    self._connect(is_pipelined=bool(blobs[1]))
            raise UseStock(Cause.CANNOT_SERVE)
        except UseStock:
            if asked_before:
                raise Lost("The connection was lost, and the command may have begun.") from None
            raise

    def _attempt(self, request: dict[str, Any], blobs: list[bytes], late: Late) -> Reply | None:
        with contextlib.ExitStack() as held:
            link, facts = held.enter_context(self._leased())
            if facts is None:
                return None
            reply, is_silent = None, False
            try:
                if self.way.is_current(facts["master"]):
                    reply = self._send(link, facts, request, blobs, held, late)
            except Unheard as error:
                is_silent = error.is_silence
        if reply is None or reply[0].get("refused") == frames.OUTDATED:
            with contextlib.suppress(MuxDied):
                # This login has kept ssh's master from expiring, and stock would now wait on a silent one for good.
                call_mux(link, "retire", context_id=facts["id"], stop_master=is_silent)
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
        late: Late,
    ) -> Reply:
        # A host that has restarted has no ledger, and a paused container would begin the command later. Unlike the
        # monotonic clock, this one runs while the controller is suspended.
        if abs(time.time() - float(self.recall(_LAST_HEARD) or 0)) >= self.way.quiet_seconds:
            probe(link, facts, self.way)
        libraries = list(self._take_libraries(facts["id"], blobs))
        frame = frames.pack(request | {"libraries": libraries}, *blobs)
        exchange = held.enter_context(contextlib.closing(Exchange(link, facts, self.way, frame)))
        try:
            exchange.await_receipt()
        except Unheard as error:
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
            answer = call_mux(link, "refusal", key=self._key)
            if answer is None:
                how = {"address": way.address, "command": way.command, "timeout": STARTING_SECONDS + way.patience}
                answer = call_mux(link, "connect", key=self._key, master=way.reach(is_pipelined), **how)
            if isinstance(answer, str):
                raise UseStock(Cause[answer])
            _post(link, answer["id"], self._key, json.dumps(answer).encode())
            self._note_heard(link, answer)

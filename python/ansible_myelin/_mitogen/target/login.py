"""Serves workers' requests in Mitogen's context, each on a thread, so that no job waits for another."""

from __future__ import annotations

import contextlib
import subprocess
import threading
import time
import traceback
from typing import Any

import mitogen.core

from ansible_myelin._mitogen.target import frames, housekeeping, ledger, process, scripts
from ansible_myelin._mitogen.target.origin import NotPlain, Origin
from ansible_myelin._mitogen.target.session import Session


def _refusal(why: str, **more: Any) -> bytes:
    return frames.pack({"refused": why, **more})


class Login:
    def __init__(self, router: Any, origin: Origin, sources: tuple[str, str]) -> None:
        self._origin = origin
        self._anchor = scripts.Anchor(sources)
        self._libraries: dict[str, bytes] = {}
        self._lock = threading.Lock()
        self._serving: set[object] = set()
        self._used = time.monotonic()
        self._is_cut_off = False
        self.ledger = ledger.Ledger()
        # Mitogen's own listener begins the shutdown, but this one runs before the broker gets to that.
        mitogen.core.listen(router.stream_by_id(mitogen.parent_id), "disconnect", self._note_cut_off)
        mitogen.core.listen(router.broker, "shutdown", self._end)
        router.add_handler(self._receive, frames.HANDLE, policy=mitogen.core.has_parent_authority)

    def _note_cut_off(self) -> None:
        self._is_cut_off = True

    def _end(self) -> None:
        self._anchor.close()
        if not self._is_cut_off:
            self.ledger.remove()

    def expire(self, seconds: int, mux: Any) -> None:
        """This session keeps ssh's master from counting ControlPersist's seconds, so it counts them itself."""
        others = None
        with contextlib.suppress(OSError):
            while time.monotonic() - self._used < seconds:
                time.sleep(min(seconds / 10, 1))
                before, others = others, self._origin.other_sessions()
                if self._serving or others is None or others != before:
                    self._used = time.monotonic()
            mux.send(None)
            # The mux would have ended this process by then, unless the connection has died unseen.
            time.sleep(10)
            while self._serving:
                time.sleep(1)
            mux.context.router.broker.shutdown()

    def _receive(self, message: Any) -> None:
        if message.is_dead:
            return
        request, blobs = frames.unpack(message.data) if message.data else ({}, [])
        if "remove" in request:
            # Nobody waits for it, so it must be done before the next message is read, which may end this process.
            if not housekeeping.take_step("remove", request["remove"], 0, b""):
                with contextlib.suppress(OSError):
                    subprocess.run(["rm", "-f", "-r", request["remove"]], stdin=subprocess.DEVNULL, capture_output=True)
            return
        message.reply(mitogen.core.Message(data=b""))
        if not request:
            return
        for index, offset, digest, is_included in request["libraries"]:
            if is_included:
                self._libraries[digest] = blobs.pop()
            blobs[index] = blobs[index][:offset] + self._libraries[digest] + blobs[index][offset:]
        try:
            threading.Thread(target=self._serve, args=(message, request, blobs), daemon=True).start()
        except RuntimeError:
            why = frames.MAY_HAVE_BEGUN if request["asked_before"] else frames.CANNOT_SERVE
            message.reply(mitogen.core.Message(data=_refusal(why)))

    def _serve(self, message: Any, request: dict[str, Any], blobs: list[bytes]) -> None:
        self._serving.add(message)
        with contextlib.ExitStack() as afterwards:
            try:
                reply = self._objection(request) or self._answer(request, afterwards, *blobs)
            except Exception:
                # The job must not wait for good, and must not be run again.
                reply = frames.pack({"error": traceback.format_exc()})
            message.reply(mitogen.core.Message(data=reply))
            self._used = time.monotonic()
            self._serving.remove(message)

    def _objection(self, request: dict[str, Any]) -> bytes | None:
        for path in request["asked_before"]:
            with self._lock:
                begun = ledger.take_over(path)
            if begun is None or request["id"] in begun:
                return _refusal(frames.MAY_HAVE_BEGUN)
        if self._origin.sshd_does_more():
            return _refusal(frames.SESSION)
        if self._origin.is_outdated() or not self.ledger.note(request["id"]):
            return _refusal(frames.OUTDATED)
        return None

    def _answer(self, request: dict[str, Any], afterwards: contextlib.ExitStack, *blobs: bytes) -> bytes:
        command, data, password, *contents = blobs
        statement = scripts.statement(*self._anchor.facts, *request["module"]) if "module" in request else b""
        for done, (step, content) in enumerate(zip(request["steps"], contents)):
            # A script that was put earlier is left alone, since its folder may now be another user's.
            if step[:2] == ["put", request.get("file")]:
                content = scripts.add_to_script(content, statement)
            if not housekeeping.take_step(step[0], step[1], step[2], content):
                return _refusal(frames.STEP_FAILED, done=done)
        if not command:
            return frames.pack({"rc": 0}, b"", b"")
        try:
            session = Session(self._origin, command, request.get("terminal"))
        except (OSError, ValueError, subprocess.SubprocessError):
            return _refusal(frames.CANNOT_SERVE, done=len(contents))
        afterwards.callback(session.reap)
        try:
            given_up = session.await_become(request["become"], password) if request.get("become") else None
            code = None if given_up else session.finish(scripts.add_to_script(data, statement))
        finally:
            session.hang_up()
        return frames.pack({"rc": code, "become": given_up}, bytes(session.stdout), bytes(session.stderr))


def start(mux: Any, is_ssh: bool, seconds: int, sources: tuple[str, str]) -> str | None:
    """Gives the path of the ledger, or None if commands must go through sshd itself."""
    try:
        origin = Origin(is_ssh)
    except NotPlain:
        return None
    process.rename(process.IDLE_NAME)
    login = Login(mux.context.router, origin, sources)
    if seconds:
        threading.Thread(target=login.expire, args=(seconds, mux), daemon=True).start()
    return login.ledger.path

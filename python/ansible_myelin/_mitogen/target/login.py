"""Serves workers' requests in Mitogen's context, each on a thread, so that no job waits for another."""

from __future__ import annotations

import collections
import contextlib
import itertools
import os
import signal
import subprocess
import threading
import traceback
from typing import Any

import mitogen.core

from ansible_myelin._mitogen.target import frames, housekeeping, watch
from ansible_myelin._mitogen.target.children import CannotStart, Child

_MOST_IDLE = 6


def _refusal(why: str) -> bytes:
    return frames.pack({"refused": why})


def _take_step(step: dict[str, Any], content: bytes) -> bool:
    if "plain" in step:
        return housekeeping.output_of(step["plain"]) is not None
    return housekeeping.put(step["path"], step["mode"], content)


def _run_command(request: dict[str, Any]) -> bytes:
    output = housekeeping.output_of(request["plain"])
    if output is not None:
        return frames.pack({"rc": 0, "is_plain": True}, output, b"")
    try:
        ended = subprocess.run(request["command"], shell=True, input=b"", capture_output=True)
    except OSError:
        return _refusal(frames.CANNOT_SERVE)
    return frames.pack({"rc": ended.returncode}, ended.stdout, ended.stderr)


class Login:
    def __init__(self, router: Any, is_local: bool, interpreter_source: str) -> None:
        # It was set for this Python alone, which would otherwise have added LC_CTYPE.
        os.environ.pop("PYTHONCOERCECLOCALE", None)
        if is_local:
            # The mux ignores it, and unlike a handler that would be passed on to modules.
            signal.signal(signal.SIGINT, lambda *_: None)
        self._is_local = is_local
        self._source = interpreter_source
        self._watch = None if is_local else watch.Watch(watch.of_login())
        self._lock = threading.Lock()
        self._libraries: dict[str, bytes] = {}
        # By key, from the least recently used.
        self._children: dict[str, Child] = {}
        self._starting: dict[str, threading.Lock] = collections.defaultdict(threading.Lock)
        self._failed: set[str] = set()
        self._numbers = itertools.count()
        # By the id of the worker's link and its handle for the reply.
        self._running: dict[tuple[int, int], tuple[Child, int]] = {}
        # Those whose time has run out, perhaps while their interpreter was still starting.
        self._abandoned: set[tuple[int, int]] = set()
        # The worker that has asked for the end may be about to remove this account.
        mitogen.core.listen(router.broker, "shutdown", lambda: self._close_idle(lambda child: True))
        router.add_handler(self._receive, frames.HANDLE, policy=mitogen.core.has_parent_authority)

    def _receive(self, message: Any) -> None:
        if message.is_dead:
            return
        request, blobs = frames.unpack(message.data)
        if request["do"] == "remove":
            # Nobody waits for it, so it must be done before the next message is read, which may end this process.
            if housekeeping.output_of(request["plain"]) is None:
                with contextlib.suppress(OSError):
                    subprocess.run(request["plain"], shell=True, stdin=subprocess.DEVNULL)
            return
        try:
            threading.Thread(target=self._serve, args=(message, request, blobs), daemon=True).start()
        except RuntimeError:
            refusal = frames.STEP_FAILED if request.get("first") else frames.CANNOT_SERVE
            message.reply(mitogen.core.Message(data=frames.pack({"refused": refusal, "done": 0})))

    def _serve(self, message: Any, request: dict[str, Any], blobs: list[bytes]) -> None:
        try:
            reply = self._answer(message, request, blobs)
        except Exception:
            # The job must not wait for good, and must not be run again.
            reply = frames.pack({"error": traceback.format_exc()})
        message.reply(mitogen.core.Message(data=reply))

    def _answer(self, message: Any, request: dict[str, Any], blobs: list[bytes]) -> bytes:
        if request["do"] == "abandon":
            self._abandoned.add((message.src_id, request["handle"]))
            child, number = self._running.get((message.src_id, request["handle"]), (None, 0))
            if child:
                child.abandon(number)
            return frames.pack({})
        if self._watch and self._watch.has_changed():
            return _refusal(frames.OUTDATED)
        for done, step in enumerate(request.pop("first")):
            if not _take_step(step, blobs.pop(0)):
                return frames.pack({"refused": frames.STEP_FAILED, "done": done})
        if request["do"] == "module":
            return self._run_module((message.src_id, message.reply_to), request, blobs)
        if request["do"] == "command":
            return _run_command(request)
        if request["do"] == "put" and not _take_step(request, blobs[0]):
            return _refusal(frames.CANNOT_SERVE)
        if request["do"] == "make way":
            self._close_idle(self._is_guest)
        return frames.pack({})

    def _run_module(self, caller: tuple[int, int], request: dict[str, Any], blobs: list[bytes]) -> bytes:
        library, *rest = blobs
        start, password, is_proven = request.pop("start"), request.pop("password"), request.pop("is_proven")
        key = start["key"]
        if library:
            self._libraries[request["library"]] = library
        if key in self._failed:
            return _refusal(frames.CANNOT_START)
        if request["library"] not in self._libraries:
            return _refusal(frames.NEEDS_LIBRARY)
        for _ in range(3):
            try:
                child = self._take(key, start, password, is_proven)
            except CannotStart:
                return _refusal(frames.CANNOT_START)
            if child is None:
                return _refusal(frames.NEEDS_PROOF)
            try:
                if not request["only_files"]:
                    self._close_idle(self._is_guest)
                request["number"] = next(self._numbers)
                self._running[caller] = child, request["number"]
                reply = child.call(
                    request, self._libraries[request["library"]], rest, lambda: caller in self._abandoned
                )
                is_outdated = frames.unpack(reply)[0].get("refused") == frames.OUTDATED
                with self._lock:
                    if is_outdated and self._children.get(key) is child:
                        del self._children[key]
            finally:
                self._running.pop(caller, None)
                self._give_back(key, child)
            if not is_outdated:
                return reply
        return _refusal(frames.CANNOT_SERVE)

    def _take(self, key: str, start: dict[str, Any], password: str | None, is_proven: bool) -> Child | None:
        with self._starting[key]:
            with self._lock:
                child = self._children.pop(key, None)
                if child and not child.is_gone:
                    self._children[key] = child
                    child.users += 1
                    return child
            if key in self._failed:
                raise CannotStart
            if password is not None and not is_proven:
                return None
            arguments = f"{self._is_local}, {start['becomes']}, {password is not None}"
            try:
                child = Child(start, f"{self._source}\nmain({arguments})".encode(), password)
            except CannotStart:
                self._failed.add(key)
                raise
            with self._lock:
                child.users += 1
                self._children[key] = child
                oldest = list(self._children.values())[:-_MOST_IDLE]
        self._close_idle(oldest.__contains__)
        return child

    def _give_back(self, key: str, child: Child) -> None:
        with self._lock:
            child.users -= 1
            is_done = not child.users and self._children.get(key) is not child
        if is_done:
            child.close()

    def _is_guest(self, child: Child) -> bool:
        """An account that has a process cannot be changed or removed, and stock would have left it none."""
        return child.uid not in (0, os.getuid())

    def _close_idle(self, is_chosen: Any) -> None:
        with self._lock:
            keys = [key for key, child in self._children.items() if not child.users and is_chosen(child)]
            closing = [self._children.pop(key) for key in keys]
        for child in closing:
            with contextlib.suppress(OSError):
                child.close()

"""An interpreter, as its login holds it."""

from __future__ import annotations

import contextlib
import os
import queue
import re
import select
import subprocess
import threading
import time
from collections.abc import Callable
from typing import Any

from ansible_myelin._mitogen.target import frames

STARTED = b"MYELIN-STARTED"
# Ends what was meant for become. A password that was not asked for after all must not be taken for the script.
SCRIPT_FOLLOWS = b"MYELIN-SCRIPT"
_READY = re.compile(rb"MYELIN-READY (\d+)\n")
_PROMPT = re.compile(rb"(:|\xef\xbc\x9a) ?\Z")


class CannotStart(Exception):
    pass


class Child:
    def __init__(self, start: dict[str, Any], source: bytes, password: str | None) -> None:
        """`start` has stock's command, which reads a script from its input. That runs Python, which reads `source`."""
        self.libraries: set[str] = set()
        self.users = 0
        self.is_gone = False
        self._lock = threading.Lock()
        self._waiting: dict[int, queue.SimpleQueue[bytes | None]] = {}
        local = start["local"] or {}
        try:
            self._process = subprocess.Popen(
                [local.get("shell", "/bin/sh"), "-c", local.get("limits", "") + start["command"]],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=local.get("directory"),
                env=local.get("environment"),
                # In the background of the controller's terminal, whatever read from that would be stopped for good.
                start_new_session=True,
            )
        except OSError:
            raise CannotStart from None
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._input, self._output, self._errors = self._process.stdin, self._process.stdout, self._process.stderr
        try:
            self.uid = self._greet(start, source, password)
        except (OSError, CannotStart):
            self.close()
            self._output.close()
            self._errors.close()
            raise CannotStart from None
        threading.Thread(target=self._read, daemon=True).start()

    def _greet(self, start: dict[str, Any], source: bytes, password: str | None) -> int:
        deadline = time.monotonic() + start["timeout"]
        heard = {self._output.fileno(): b"", self._errors.fileno(): b""}
        poller = select.poll()
        for fd in heard:
            poller.register(fd, select.POLLIN)
        has_started = False
        prompt = re.compile(re.escape(start["prompt"].encode())) if start["prompt"] else _PROMPT
        while True:
            events = poller.poll(max(0, deadline - time.monotonic()) * 1000)
            if not events or time.monotonic() > deadline:
                raise CannotStart
            for fd, _ in events:
                data = os.read(fd, 1 << 16)
                if not data and fd == self._output.fileno():
                    raise CannotStart
                if not data:
                    poller.unregister(fd)
                heard[fd] += data
            output = heard[self._output.fileno()]
            ready = _READY.search(output)
            if ready:
                return int(ready.group(1))
            if has_started:
                continue
            if STARTED in output:
                has_started = True
                script = start["script"].encode(errors="surrogateescape")
                frames.write_all(self._input.fileno(), SCRIPT_FOLLOWS + b"\n" + script)
                frames.write_all(self._input.fileno(), repr(source).encode() + b"\n")
            elif start["prompts"] and any(map(prompt.search, heard.values())):
                if password is None:
                    raise CannotStart
                frames.write_all(self._input.fileno(), password.encode(errors="surrogateescape") + b"\n")
                password, heard = None, dict.fromkeys(heard, b"")

    def _read(self) -> None:
        try:
            while True:
                frame = frames.read(self._output.fileno())
                self._waiting.pop(frames.unpack(frame)[0]["number"]).put(frame)
        except (EOFError, OSError, ValueError, KeyError):
            self.is_gone = True
        self._output.close()
        self._errors.close()
        self.close()
        while self._waiting:
            self._waiting.popitem()[1].put(None)

    def call(self, request: dict[str, Any], library: bytes, blobs: list[bytes], is_late: Callable[[], bool]) -> bytes:
        answer: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        with self._lock:
            # Under the lock, or word of a timeout could overtake the module.
            if is_late():
                return frames.pack({"refused": frames.CANNOT_SERVE})
            try:
                if self.is_gone:
                    raise BrokenPipeError
                self._waiting[request["number"]] = answer
                is_known = request["library"] in self.libraries
                frames.write(self._input.fileno(), frames.pack(request, b"" if is_known else library, *blobs))
                self.libraries.add(request["library"])
            except BrokenPipeError:
                return frames.pack({"refused": frames.OUTDATED})
        # Whatever killed it would have killed stock's Python too.
        return answer.get() or frames.pack({"rc": 137}, b"", b"The Python that had started this module was killed.\n")

    def abandon(self, number: int) -> None:
        with self._lock, contextlib.suppress(BrokenPipeError):
            if not self.is_gone:
                frames.write(self._input.fileno(), frames.pack({"do": "abandon", "number": number}))

    def close(self) -> None:
        with self._lock:
            self.is_gone = True
            self._input.close()
        try:
            self._process.wait(2)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(OSError):
                self._process.kill()

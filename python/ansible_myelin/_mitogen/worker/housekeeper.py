"""A connection's temporary files under `transport = mitogen`.

Making a folder and filling it would take a round trip for each step. Where such a folder has been made before, the
steps go along with the module that needs them. If one fails after all, stock does it again, and says why.
"""

import contextlib
import functools
import os
import stat
import tempfile
from collections.abc import Callable
from typing import Any, NamedTuple

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ansible_myelin._mitogen import safe
from ansible_myelin._mitogen.target import frames, housekeeping
from ansible_myelin._mitogen.worker.logins import Login, Lost, Reply
from ansible_myelin._patching import Function
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.transports import Fallback

Ended = tuple[int, bytes, bytes]
_DONE: Ended = (0, b"", b"")


class _Step(NamedTuple):
    description: dict[str, Any]
    content: bytes
    by_stock: Callable[[], object]


def _must_succeed(by_stock: Function) -> None:
    code, _, stderr = by_stock()
    if code:
        raise AnsibleConnectionFailure(f"Cannot prepare temporary files: {stderr.decode(errors='replace')}")


def _put_content(put: Function, content: bytes, mode: int, target: str) -> None:
    with tempfile.NamedTemporaryFile(dir=constants.DEFAULT_LOCAL_TMP) as file:
        file.write(content)
        file.flush()
        os.chmod(file.name, mode)
        put(file.name, target)


class Housekeeper:
    def __init__(self, login: Login) -> None:
        self._login = login
        self._steps: list[_Step] = []
        # Whether the action is in the middle of making its temporary folder.
        self.is_making_folder = False
        # The one whose making has been put off, with a slash.
        self._folder: str | None = None

    def ask(self, request: dict[str, Any], *blobs: bytes) -> Reply | None:
        """After the steps that have been put off."""
        steps = self._steps
        request = request | {"first": [step.description for step in steps]}
        reply = self._login.ask(request, *(step.content for step in steps), *blobs)
        if reply is None:
            return None
        self._steps = []
        if "error" in reply[0]:
            raise AnsibleError(f"Myelin's transport failed on the target: {reply[0]['error']}")
        if reply[0].get("refused") != frames.STEP_FAILED:
            return reply
        for step in steps[reply[0]["done"] :]:
            step.by_stock()
        return self.ask(request, *blobs)

    def attempt(self, request: dict[str, Any], *blobs: bytes) -> Reply | None:
        """For what stock may do again. It is then the one to say that the host has gone."""
        with contextlib.suppress(Lost):
            if (reply := self.ask(request, *blobs)) and "refused" not in reply[0]:
                return reply
        return None

    def catch_up(self) -> None:
        """Before stock's connection is used, or closed."""
        if self._steps and not self.attempt({"do": "nothing"}):
            steps, self._steps = self._steps, []
            for step in steps:
                step.by_stock()

    def _can_put_off(self, *paths: str) -> bool:
        folder = self._folder
        return bool(
            self._steps and folder and all(f"{path}/".startswith(folder) and ".." not in path for path in paths)
        )

    def run(self, plain: str, by_stock: Function, command: str) -> Ended:
        """`command` is `plain` inside a shell."""
        step = _Step({"plain": plain}, b"", functools.partial(_must_succeed, by_stock))
        making = housekeeping.MAKE_FOLDER.fullmatch(plain)
        # What is known once this has worked: that folders can be made there, or where the home is.
        question = (making[1] if making else plain) if self.is_making_folder else None
        if question and (known := self._login.recall(question)):
            if not making:
                return 0, known, b""
            self._steps.append(step)
            self._folder = making[2] + "/"
            return 0, f"{making[3]}={making[2]}\n".encode(), b""
        if (permitting := housekeeping.PERMIT.fullmatch(plain)) and self._can_put_off(*permitting[2].split()):
            self._steps.append(step)
            return _DONE
        if (removing := housekeeping.REMOVE.fullmatch(plain)) and removing[1] + "/" == self._folder:
            self._folder, self._steps = None, []
            if self._login.tell({"do": "remove", "plain": plain}):
                return _DONE
        if reply := self.attempt({"do": "command", "plain": plain, "command": command}):
            if question and reply[0].get("is_plain") and (making or plain.startswith("echo ")):
                self._login.remember(question, reply[1][0])
            return reply[0]["rc"], reply[1][0], reply[1][1]
        self.catch_up()
        ended: Ended = by_stock()
        return ended

    def put(self, source: str, target: str, by_stock: Function) -> bool:
        """False leaves it to stock, which knows what to say of each failure."""
        try:
            status = os.stat(source)
            if not stat.S_ISREG(status.st_mode) or not os.path.isabs(target):
                return False
            if status.st_size > safe.LARGEST_FILE:
                scopes.required().note_fallback(Fallback.FILE)
                return False
            with open(source, "rb") as file:
                content = file.read()
        except OSError:
            return False
        path, mode = os.fsdecode(target), status.st_mode & 0o777
        if self._can_put_off(path) and sum(len(step.content) for step in self._steps) < safe.LARGEST_FILE:
            again = functools.partial(_put_content, by_stock, content, mode, path)
            self._steps.append(_Step({"path": path, "mode": mode}, content, again))
            return True
        return bool(self.attempt({"do": "put", "path": path, "mode": mode}, content))

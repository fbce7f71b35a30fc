"""A connection's temporary files under `transport = mitogen`.

Making a folder and filling it would take a round trip for each step. Where such a folder has been made before, the
steps go along with the command that needs them. If one fails after all, stock does it again, and says why.
"""

import contextlib
import functools
import os
import stat
import tempfile
from collections.abc import Callable
from typing import Any, NamedTuple

from ansible import constants
from ansible.errors import AnsibleConnectionFailure

from ansible_myelin._insight.transports import Cause
from ansible_myelin._mitogen import safe
from ansible_myelin._mitogen.target import frames, housekeeping
from ansible_myelin._mitogen.worker.exchange import Reply
from ansible_myelin._mitogen.worker.logins import Login
from ansible_myelin._mitogen.worker.ways import Ended, UseStock
from ansible_myelin._patching import Function

_DONE: Ended = (0, b"", b"")


class _Step(NamedTuple):
    action: str
    path: str
    mode: int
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
        self.login = login
        self._steps: list[_Step] = []
        # The job's own, with a slash. Nothing else looks there, so steps in it can wait.
        self._folder: str | None = None

    def ask(self, request: dict[str, Any], command: str, data: bytes = b"", password: bytes = b"") -> Reply:
        """Runs the command after the steps that have been put off."""
        steps, self._steps = self._steps, []
        blobs = os.fsencode(command), data, password, *(step.content for step in steps)
        try:
            reply = self.login.ask(request | {"steps": [step[:3] for step in steps]}, *blobs)
        except UseStock:
            self._steps = steps
            raise
        if (refused := reply[0].get("refused")) is None:
            return reply
        self._steps = steps[reply[0].get("done", 0) :]
        if refused != frames.STEP_FAILED:
            raise UseStock(Cause[refused])
        # Stock takes only that step, since a script that it puts lacks the statement.
        (failed, *later), self._steps = self._steps, []
        failed.by_stock()
        self._steps = later
        return self.ask(request, command, data, password)

    def _leave_to_stock(self) -> None:
        steps, self._steps = self._steps, []
        for step in steps:
            step.by_stock()

    def catch_up(self) -> None:
        """Before stock's connection is used, or closed."""
        if self._steps:
            with contextlib.suppress(UseStock):
                self.ask({}, "")
            self._leave_to_stock()

    def _is_own(self, *paths: str) -> bool:
        folder = self._folder
        return bool(folder and all(f"{path}/".startswith(folder) and ".." not in path for path in paths))

    def run(self, script: str, command: str, by_stock: Function) -> Ended:
        """`command` is `script` inside a shell."""
        again = functools.partial(_must_succeed, by_stock)
        if (permitting := housekeeping.PERMIT.fullmatch(script)) and self._is_own(*permitting[2].split()):
            mode = 0o700 if permitting[1] == "rwx" else 0o100
            self._steps += [_Step("permit", path, mode, b"", again) for path in permitting[2].split()]
            return _DONE
        if (removing := housekeeping.REMOVE.fullmatch(script)) and removing[1] + "/" == self._folder:
            self._folder, self._steps = None, []
            if self.login.tell({"remove": removing[1]}):
                return _DONE
        making, own_home = housekeeping.MAKE_FOLDER.fullmatch(script), self.login.way.own_home
        # What is known once this has worked: that folders can be made there, or where the home is.
        question = own_home and (making[1] if making else script if script == own_home else None)
        if question and (known := self.login.recall(question)):
            ended = 0, f"{making[3]}={making[2]}\n".encode() if making else known, b""
            self._steps += [_Step("make", making[2], 0o700, b"", again)] if making else []
        else:
            reply, (stdout, stderr) = self.ask({}, command)
            ended = reply["rc"], stdout, stderr
            if question and not reply["rc"]:
                self.login.remember(question, stdout)
        if making and not ended[0]:
            self._folder = making[2] + "/"
        return ended

    def put_off(self, source: Any, target: str, by_stock: Function) -> bool:
        """False leaves it to stock, which knows what to say of each failure."""
        try:
            status = os.stat(source)
            if not (self._is_own(target) and stat.S_ISREG(status.st_mode) and status.st_size <= safe.LARGEST_FILE):
                return False
            with open(source, "rb") as file:
                content = file.read()
        except OSError:
            return False
        if sum(len(step.content) for step in self._steps) > safe.LARGEST_FILE:
            self.catch_up()
        mode = status.st_mode & 0o777
        again = functools.partial(_put_content, by_stock, content, mode, target)
        self._steps.append(_Step("put", target, mode, content, again))
        return True

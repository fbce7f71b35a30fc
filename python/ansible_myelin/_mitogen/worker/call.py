"""One call of a module. Stock's own command starts it, and its script gets the statement of `target/scripts.py`."""

import contextlib
import os
from tempfile import NamedTemporaryFile
from typing import Any

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.utils.display import Display

from ansible_myelin._insight import transports
from ansible_myelin._insight.transports import MITOGEN, Cause
from ansible_myelin._mitogen import safe
from ansible_myelin._mitogen.target import scripts
from ansible_myelin._mitogen.worker.exchange import Lost
from ansible_myelin._mitogen.worker.housekeeper import Housekeeper
from ansible_myelin._mitogen.worker.ways import Ended
from ansible_myelin._patching import Function


def _without_mark(stdout: bytes) -> bytes:
    if scripts.MARK in stdout:
        transports.note(MITOGEN)
    else:
        transports.note(Cause.CANNOT_BECOME)
    return stdout.replace(scripts.MARK, b"")


def run_by_stock(by_stock: Function) -> Ended:
    """The module's file may have been given the statement already."""
    code, stdout, stderr = by_stock()
    return code, stdout.replace(scripts.MARK, b""), stderr


class ModuleCall:
    def __init__(self, script: bytes, shebang: str, path: str) -> None:
        self._script = script
        self._facts = shebang, safe.may_fork(script, path)
        self._name = "AnsiballZ_" + os.path.basename(path)
        # Where it has been put on the target, unless it is pipelined.
        self._file: str | None = None

    def is_put_at(self, path: str) -> bool:
        if os.path.basename(path) == self._name:
            self._file = path
        return path == self._file

    def is_run_by(self, command: object, data: bytes | None) -> bool:
        return isinstance(command, str) and (self._name in command and not data if self._file else data == self._script)

    def put_here(self, anchor: tuple[Any, ...], put: Function, source: Any, target: Any) -> Any:
        """The statement goes in first, since the folder may be given to another user. Without room, it is left out."""
        with contextlib.suppress(OSError, AnsibleError), NamedTemporaryFile(dir=constants.DEFAULT_LOCAL_TMP) as file:
            file.write(self._with_statement(anchor))
            file.flush()
            return put(file.name, target)
        return put(source, target)

    def _with_statement(self, anchor: tuple[Any, ...]) -> bytes:
        return scripts.add_to_script(self._script, scripts.statement(*anchor, *self._facts))

    def run_here(self, anchor: tuple[Any, ...], by_stock: Function) -> Ended:
        code, stdout, stderr = by_stock(in_data=None if self._file else self._with_statement(anchor))
        return code, _without_mark(stdout), stderr

    def run_by_login(self, housekeeper: Housekeeper, command: str, by_stock: Function) -> Ended:
        login = housekeeper.login
        session = login.way.session(login, is_pipelined=not self._file)
        Display().vvv("EXEC by Mitogen", host=login.way.address)
        request = {"module": self._facts, "file": self._file, **session.request}
        try:
            reply, (stdout, stderr) = housekeeper.ask(
                request, command, b"" if self._file else self._script, session.password
            )
        except Lost as loss:
            transports.note(MITOGEN)
            return session.retry(AnsibleConnectionFailure(str(loss)), by_stock)
        return session.conclude(reply, _without_mark(stdout), stderr, by_stock)

"""One call of a module. Stock's own command starts it, and its script gets the statement of `target/scripts.py`."""

import os
from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.utils.display import Display

from ansible_myelin._insight import transports
from ansible_myelin._insight.transports import MITOGEN, Cause
from ansible_myelin._mitogen import safe
from ansible_myelin._mitogen.target import scripts
from ansible_myelin._mitogen.worker.housekeeper import Housekeeper
from ansible_myelin._mitogen.worker.logins import Ended, Lost
from ansible_myelin._patching import Function


def _without_mark(stdout: bytes) -> bytes:
    if scripts.MARK in stdout:
        transports.note(MITOGEN)
    else:
        transports.note(Cause.CANNOT_BECOME)
    return stdout.replace(scripts.MARK, b"")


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

    def run_here(self, anchor: tuple[Any, ...], by_stock: Function) -> Ended:
        statement = scripts.statement(*anchor, *self._facts)
        if self._file:
            scripts.add_to_file(self._file, statement)
        code, stdout, stderr = by_stock(in_data=None if self._file else scripts.add_to_script(self._script, statement))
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

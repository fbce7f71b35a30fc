"""One job's connection under `transport = mitogen`: which of its commands and files Mitogen carries.

Stock's plugins build each of them and read each result. Whatever Mitogen has not begun can still be left to stock.
"""

import contextlib
import functools
import os
import shlex
from typing import Any

from ansible_myelin._insight import transports
from ansible_myelin._insight.transports import Cause
from ansible_myelin._mitogen import safe
from ansible_myelin._mitogen.worker.call import ModuleCall, run_by_stock
from ansible_myelin._mitogen.worker.containers import Container
from ansible_myelin._mitogen.worker.housekeeper import Housekeeper
from ansible_myelin._mitogen.worker.logins import Login
from ansible_myelin._mitogen.worker.muxes import Muxes
from ansible_myelin._mitogen.worker.ssh import Ssh
from ansible_myelin._mitogen.worker.ways import Ended, UseStock
from ansible_myelin._patching import Function


def _script_in(command: object) -> str:
    """Without the shell that an action puts around it."""
    try:
        words = shlex.split(command) if isinstance(command, str) else []
    except ValueError:
        return ""
    return words[2].removesuffix(" && sleep 0") if len(words) == 3 and words[1] == "-c" else ""


class Route:
    def __init__(self, connection: Any, muxes: Muxes) -> None:
        self._muxes = muxes
        self._call: ModuleCall | None = None
        kind = safe.kind_of(connection)
        # On the controller, stock's plugin runs each command itself.
        self._way = None if kind == "local" else Ssh(connection) if kind == "ssh" else Container(connection)
        self._housekeeper = self._way and Housekeeper(Login(muxes, self._way))

    def expect(self, script: bytes, shebang: str, path: str) -> None:
        """A module has been built. Its file, if it has one, and its command come next."""
        if objection := safe.objection_to_module(script, path):
            transports.note(objection)
        self._call = None if objection else ModuleCall(script, shebang, path)

    def execute(self, stock: Function, command: Any, data: bytes | None, sudoable: bool) -> Ended:
        by_stock = functools.partial(stock, command, in_data=data, sudoable=sudoable)
        try:
            if self._call and sudoable and self._call.is_run_by(command, data):
                call, self._call = self._call, None
                if self._housekeeper:
                    by_stock = functools.partial(run_by_stock, by_stock)
                    return call.run_by_login(self._housekeeper, command, by_stock)
                return call.run_here(self._muxes.anchor(), by_stock)
            if sudoable or data or not safe.is_housekeeping(script := _script_in(command)):
                raise UseStock(Cause.COMMAND)
            if self._housekeeper:
                return self._housekeeper.run(script, command, by_stock)
        except UseStock as refusal:
            transports.note(refusal.why)
        self.catch_up()
        ended: Ended = by_stock()
        return ended

    def put(self, stock: Function, source: Any, target: Any) -> Any:
        is_module = bool(self._call and self._call.is_put_at(os.fsdecode(target)))
        if self._call and is_module and not self._way:
            with contextlib.suppress(UseStock):
                return self._call.put_here(self._muxes.anchor(), stock, source, target)
        # Each container's plugin gives a file another mode and owner, which matters for any but a module's.
        may_carry = is_module or isinstance(self._way, Ssh)
        if may_carry and self._housekeeper and self._housekeeper.put_off(source, os.fsdecode(target), stock):
            return 0, b"", b""
        self.leave_file_to_stock()
        return stock(source, target)

    def leave_file_to_stock(self) -> None:
        if self._way:
            transports.note(Cause.FILE)
        self.catch_up()

    def catch_up(self) -> None:
        if self._housekeeper:
            self._housekeeper.catch_up()

    def retire(self) -> None:
        self.catch_up()
        if self._way:
            self._muxes.tell_all("retire", address=self._way.address)

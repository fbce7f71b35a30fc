"""The mux's connections for `transport = mitogen`. Each is made by the command that stock would use."""

import collections
import contextlib
import functools
import importlib.resources
import shlex
import threading
import time
from typing import Any

import mitogen.core
import mitogen.parent
import mitogen.service

from ansible_myelin import _native
from ansible_myelin._mitogen import wire
from ansible_myelin._mitogen.mux.interpreters import descriptors_are_short
from ansible_myelin._mitogen.target import frames
from ansible_myelin._pool import limits

_PACKAGE = "ansible_myelin._mitogen.target"
_CLOSING_SECONDS = 10.0
# Makes modules of `files`, so that no importer asks the controller for them, or for the packages above them.
_LOADER = """\
import sys, types
package = sys.modules[{package!r}] = types.ModuleType({package!r})
for name, text in {files!r}:
    module = sys.modules[{package!r} + "." + name] = types.ModuleType({package!r} + "." + name)
    setattr(package, name, module)
    exec(compile(text, "myelin:" + name, "exec"), vars(module))
{entry} = module.{entry}
"""


@functools.cache
def _source(entry: str, *names: str) -> str:
    folder = importlib.resources.files(_PACKAGE)
    files = [(name, folder.joinpath(f"{name}.py").read_text()) for name in names]
    return _LOADER.format(package=_PACKAGE, files=files, entry=entry)


class _Options(mitogen.parent.Options):
    def __init__(self, command: list[str], python: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.command, self.python = command, python


class _Connection(mitogen.parent.Connection):
    options_class = _Options
    create_child_args = {"stderr_pipe": True}  # noqa: RUF012
    child_is_immediate_subprocess = False

    def get_python_argv(self) -> list[str]:
        return []

    def get_boot_command(self) -> list[str]:
        script = f"PYTHONCOERCECLOCALE=0 exec {self.options.python} {shlex.join(super().get_boot_command())}"
        shell = ["/bin/sh", "-c", script]
        return [*self.options.command, shlex.join(shell)] if self.options.command else shell


class LoginService(mitogen.service.Service):
    def __init__(self, router: Any, native: _native.Router) -> None:
        super().__init__(router)
        self._native = native
        self._connecting: dict[str, threading.Lock] = collections.defaultdict(threading.Lock)
        # By key, with the host's address.
        self._logins: dict[str, tuple[Any, str]] = {}
        self._failed: set[tuple[str, str]] = set()
        mitogen.core.listen(router.broker, "shutdown", self._limit_last_wait)

    @classmethod
    def name(cls) -> str:
        return wire.LOGIN_SERVICE

    def connect(self, key: str, address: str, command: list[str], python: str, timeout: int) -> int | str:
        """The context's id, or why there is none."""
        with self._connecting[key]:
            if login := self._logins.get(key):
                return int(login[0].context_id)
            if (key, python) in self._failed:
                return frames.CANNOT_START
            if descriptors_are_short():
                return frames.CANNOT_SERVE
            try:
                context = self._start(command, python, timeout, address)
            except mitogen.core.Error:
                self._failed.add((key, python))
                return frames.CANNOT_START
            self._logins[key] = context, address
            mitogen.core.listen(context, "disconnect", lambda: self._forget(context))
            if self.router.stream_by_id(context.context_id) is None:
                self._forget(context)
            return int(context.context_id)

    def _start(self, command: list[str], python: str, timeout: int, address: str) -> Any:
        context = self.router._connect(
            _Connection, command=command, python=python, connect_timeout=timeout, unidirectional=True, name=address
        )
        names = {
            "mux": self.router.myself(),
            "is_local": not command,
            "interpreter": _source("main", "frames", "watch", "libraries", "running", "kept", "interpreter"),
        }
        login = _source("Login", "frames", "watch", "housekeeping", "children", "login")
        try:
            call = context.call_async(exec, login + "Login(mux.router, is_local, interpreter)", names)
            call.get(timeout).unpickle()
        except mitogen.core.Error:
            context.shutdown()
            raise
        return context

    def _forget(self, context: Any) -> None:
        for key, (other, _) in list(self._logins.items()):
            if other is context:
                self._logins.pop(key, None)

    def retire(self, address: str | None = None, context_id: int | None = None, kept: str = "") -> None:
        """Later jobs get a new login. The old one is closed now if no job is using it, or else when none is."""
        logins = [login for key, login in list(self._logins.items()) if key != kept]
        self._retire([context for context, other in logins if other == address or context.context_id == context_id])

    def make_room(self) -> None:
        """Between batches, as for Mitogen's own connections."""
        if _native.open_descriptors() * 2 >= limits.descriptor_limit():
            self._retire([context for context, _ in list(self._logins.values())])

    def _retire(self, contexts: list[Any]) -> None:
        for context in contexts:
            self._native.condemn(context.context_id)
            self._forget(context)
        closing = [event for context in contexts if (event := self._close_if_unused(context))]
        deadline = time.monotonic() + _CLOSING_SECONDS
        for event in closing:
            event.wait(max(0.0, deadline - time.monotonic()))

    def _close_if_unused(self, context: Any) -> threading.Event | None:
        closed = threading.Event()
        broker = self.router.broker
        if self._native.withdraw(context.context_id):
            again = functools.partial(self._close_if_unused, context)
            broker.defer(lambda: broker.timers.schedule(mitogen.core.now() + 0.2, again))
            return None
        mitogen.core.listen(context, "disconnect", closed.set)
        if (stream := self.router.stream_by_id(context.context_id)) is None:
            return None

        broker.defer(self._hang_up_soon, stream, context.context_id)
        context.shutdown()
        return closed

    def _limit_last_wait(self) -> None:
        for context, _ in list(self._logins.values()):
            if stream := self.router.stream_by_id(context.context_id):
                self._hang_up_soon(stream, context.context_id)

    def _hang_up_soon(self, stream: Any, context_id: int) -> None:
        """On the broker's thread. A host that has gone without a word, or a paused container, will never answer."""
        broker = self.router.broker

        def hang_up() -> None:
            with contextlib.suppress(OSError):
                stream.conn.proc.proc.kill()
                stream.on_disconnect(broker)

        if self.router.stream_by_id(context_id) is stream:
            timer = broker.timers.schedule(mitogen.core.now() + 2, hang_up)
            # The mux cannot end while a timer is pending.
            mitogen.core.listen(stream, "disconnect", timer.cancel)


for _method in (LoginService.connect, LoginService.retire, LoginService.make_room):
    mitogen.service.expose(mitogen.service.AllowParents())(_method)

"""The mux's connections for `transport = mitogen`. Each is made by the command that stock would use."""

import ast
import collections
import contextlib
import functools
import importlib.resources
import shlex
import subprocess
import threading
import time
from typing import Any, NamedTuple

import mitogen.core
import mitogen.parent
import mitogen.service

from ansible_myelin import _native
from ansible_myelin._mitogen import wire
from ansible_myelin._mitogen.mux.interpreters import descriptors_are_short
from ansible_myelin._mitogen.target import frames, scripts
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
"""
# The system's Python, whatever the tasks use: a program cannot be written while it runs.
_FIND_PYTHON = (
    "for python in /usr/bin/python3 /usr/bin/python3.?? /usr/bin/python3.? /usr/local/bin/python3; do "
    '"$python" -ISc "import sys; sys.exit(sys.hexversion < 0x3080000)" 2>/dev/null </dev/null '
    '&& exec "$python" "$@"; done'
)


def _text(name: str) -> str:
    return importlib.resources.files(_PACKAGE).joinpath(f"{name}.py").read_text()


@functools.cache
def _login_source() -> str:
    names = "frames", "housekeeping", "ledger", "process", "origin", "scripts", "session", "login"
    return _LOADER.format(package=_PACKAGE, files=[(name, _text(name)) for name in names])


@functools.cache
def _warm_sources() -> tuple[str, str]:
    """They go in each module's script, so they lose their comments. They share one namespace."""

    def statements(name: str) -> str:
        body = ast.parse(_text(name)).body[1:]
        kept = (each for each in body if not getattr(each, "module", "").startswith((_PACKAGE, "__future__")))
        return "".join(ast.unparse(each) + "\n" for each in kept)

    start = "from __future__ import annotations\n"
    return start + statements("handover") + statements("process"), start + statements("libraries") + statements(
        "interpreter"
    )


class _Options(mitogen.parent.Options):
    def __init__(self, command: list[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.command = command


class _Connection(mitogen.parent.Connection):
    options_class = _Options
    create_child_args = {"stderr_pipe": True}  # noqa: RUF012
    child_is_immediate_subprocess = False

    def get_python_argv(self) -> list[str]:
        return ["/bin/sh", "-c", _FIND_PYTHON, "sh"]

    def get_boot_command(self) -> list[str]:
        # The shell stays, for the login to see what it was given. Neither keeps a file system busy.
        return [*self.options.command, f"cd / && {shlex.join(super().get_boot_command())}; exit"]


class _Login(NamedTuple):
    context: Any
    address: str
    # What workers are told.
    facts: dict[str, Any]


class LoginService(mitogen.service.Service):
    def __init__(self, router: Any, native: _native.Router) -> None:
        super().__init__(router)
        self._native = native
        self._connecting: dict[str, threading.Lock] = collections.defaultdict(threading.Lock)
        self._logins: dict[str, _Login] = {}
        self._refusals: dict[str, str] = {}
        self._anchor: scripts.Anchor | None = None
        mitogen.core.listen(router.broker, "shutdown", self._limit_last_wait)

    @classmethod
    def name(cls) -> str:
        return wire.LOGIN_SERVICE

    def anchor(self) -> tuple[Any, ...]:
        """For modules on the controller, whose warm interpreters end with this process."""
        with self._connecting[""]:
            self._anchor = self._anchor or scripts.Anchor(_warm_sources())
        return self._anchor.facts

    def refusal(self, key: str) -> str | None:
        return self._refusals.get(key)

    def connect(self, key: str, address: str, command: list[str], timeout: int, master: Any) -> Any:
        """The login's facts, or why there is none. `master` describes ssh's, and is None for a container."""
        with self._connecting[key]:
            if login := self._logins.get(key):
                return login.facts
            if key in self._refusals or descriptors_are_short():
                return self._refusals.get(key, frames.CANNOT_SERVE)
            try:
                context, ledger = self._start(command, timeout, address, master)
            except mitogen.core.Error:
                return self._refusals.setdefault(key, frames.CANNOT_START)
            if ledger is None:
                context.shutdown()
                return self._refusals.setdefault(key, frames.SESSION)
            facts = {"id": context.context_id, "ledger": ledger, "master": master}
            self._logins[key] = _Login(context, address, facts)
            mitogen.core.listen(context, "disconnect", lambda: self._forget(context))
            if self.router.stream_by_id(context.context_id) is None:
                self._forget(context)
            return facts

    def _start(self, command: list[str], timeout: int, address: str, master: Any) -> tuple[Any, str | None]:
        context = self.router._connect(
            _Connection, command=command, connect_timeout=timeout, unidirectional=True, name=address
        )

        def expire(message: Any) -> None:
            if not message.is_dead:
                threading.Thread(target=self.retire, args=(None, context.context_id, True), daemon=True).start()

        handle = self.router.add_handler(expire, persist=False, respondent=context)
        arguments = mitogen.core.Sender(self.router.myself(), handle), bool(master), master and master["seconds"]
        names = {"source": _login_source(), "arguments": (*arguments, _warm_sources())}
        try:
            call = context.call_async(eval, "exec(source, globals()) or module.start(*arguments)", names)
            return context, call.get(timeout).unpickle()
        except mitogen.core.Error:
            context.shutdown()
            raise

    def _forget(self, context: Any) -> None:
        for key, login in list(self._logins.items()):
            if login.context is context:
                self._logins.pop(key, None)

    def retire(self, address: str | None = None, context_id: int | None = None, stop_master: bool = False) -> None:
        """Later jobs get a new login. The old one is closed now if no job is using it, or else when none is."""
        logins = [
            each for each in list(self._logins.values()) if address == each.address or context_id == each.facts["id"]
        ]
        for master in (login.facts["master"] for login in logins if stop_master and login.facts["master"]):
            if wire.identity_of(master["path"]) != master["identity"]:
                continue
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                subprocess.run(master["stop"], stdin=subprocess.DEVNULL, capture_output=True, timeout=_CLOSING_SECONDS)
        self._retire([login.context for login in logins])

    def make_room(self) -> None:
        """Between batches, as for Mitogen's own connections."""
        if _native.open_descriptors() * 2 >= limits.descriptor_limit():
            self._retire([login.context for login in list(self._logins.values())])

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
        for context, *_ in list(self._logins.values()):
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


for _method in ("anchor", "refusal", "connect", "retire", "make_room"):
    mitogen.service.expose(mitogen.service.AllowParents())(getattr(LoginService, _method))

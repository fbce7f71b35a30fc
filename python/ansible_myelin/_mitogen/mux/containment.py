"""What an exception in the mux costs: a listener's turn, a transfer, a connection or the mux, and never a hang.

Mitogen logs most exceptions and goes on, which leaves whoever awaited the answer waiting for good. A connection's end
and the mux's are both noticed by everyone who depends on them.
"""

import contextlib
import logging
import os
from collections.abc import Iterator
from typing import Any, NoReturn

import mitogen.core

from ansible_myelin._patching import Function, Need, PatchSet, Process, around, replaces

_log = logging.getLogger("ansible_mitogen.process")


def end_mux(error: BaseException | None) -> NoReturn:
    """The controller reports the death, ends what the mux started, and starts another."""
    try:
        _log.error("The mux cannot go on", exc_info=error)
    finally:
        os._exit(os.EX_SOFTWARE)


@contextlib.contextmanager
def ending_mux_on_error() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        end_mux(error)


@contextlib.contextmanager
def ending_stream_on_error(stream: Any, broker: Any) -> Iterator[None]:
    try:
        yield
    except Exception:
        _log.exception("Closing %s after an error in serving it", stream.name)
        with ending_mux_on_error():
            stream.on_disconnect(broker)


class Containment(PatchSet):
    """Install it before the mux starts a thread."""

    name = "containment"
    need = Need.EVERYTHING
    processes = Process.MUX
    relies_on = ("mitogen.core:fire", "mitogen.core:Router.add_handler")

    @replaces("threading:excepthook", "A thread's death ends the mux, which everyone notices")
    def ending_mux(self, _: object) -> Function:
        return lambda details: end_mux(details.exc_value)

    @around("mitogen.core:listen(obj, name, func)", "A listener that fails does not stop the later ones")
    def guard_listener(self, listen: Function, obj: Any, name: str, func: Function) -> None:
        listen(obj, name, _Listener(func))


class _Listener:
    """Later listeners drop the routes and wake the waiters, so one that fails must not stop them."""

    def __init__(self, function: Function) -> None:
        self._function = function

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        try:
            self._function(*args, **kwargs)
        except Exception:
            _log.exception("A listener in the mux failed: %r", self._function)

    def __eq__(self, other: object) -> bool:
        """`unlisten` looks for the function."""
        return self._function == other

    def __hash__(self) -> int:
        return hash(self._function)


def guard_handlers(router: Any) -> None:
    """Call it once the mux's lasting handlers are in place."""

    def guarded(handler: Function) -> Function:
        def handle(message: Any) -> None:
            if (stream := router.stream_by_id(message.src_id)) is None:
                handler(message)
                return
            with ending_stream_on_error(stream, router.broker):
                handler(message)

        return handle

    for handle, (persist, handler, *rest) in list(router._handle_map.items()):
        # Nobody waits for a log record.
        if handle != mitogen.core.FORWARD_LOG:
            router._handle_map[handle] = (persist, guarded(handler), *rest)

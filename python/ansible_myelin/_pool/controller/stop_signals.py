"""Making sure that a signal to stop does stop the controller."""

import os
import shutil
import signal
import threading
from types import FrameType
from typing import Any

from ansible_myelin import _native
from ansible_myelin._pool.companions import companions

_FATAL = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


def _may_set_handlers() -> bool:
    return threading.current_thread() is threading.main_thread()


class Interruption:
    """Remembers Ctrl-C, whose exception Python drops if it is raised in a finalizer or in a hook of `fork`."""

    def __init__(self) -> None:
        self._has_come = False
        self._previous: Any = signal.getsignal(signal.SIGINT)
        if callable(self._previous) and _may_set_handlers():
            signal.signal(signal.SIGINT, self._handle)

    def raise_if_dropped(self) -> None:
        """Raise a Ctrl-C that Python dropped. Call this only from code that an interrupted run would not reach."""
        if self._has_come:
            self._has_come = False
            raise KeyboardInterrupt

    def close(self) -> None:
        if signal.getsignal(signal.SIGINT) == self._handle and _may_set_handlers():
            signal.signal(signal.SIGINT, self._previous)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        try:
            self._previous(number, frame)
        except KeyboardInterrupt:
            self._has_come = True
            raise


def obey_as_first_process() -> None:
    """The kernel spares a container's first process every signal that it has no handler for.

    Call this again after others may have set handlers.
    """
    if os.getpid() == 1 and _may_set_handlers():
        for number in _FATAL:
            previous = signal.getsignal(number)
            if previous not in (signal.SIG_IGN, None) and not isinstance(previous, _DefaultAction):
                signal.signal(number, _DefaultAction(previous))


class _DefaultAction:
    def __init__(self, previous: Any) -> None:
        self._previous = previous

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if callable(self._previous):
            self._previous(number, frame)
            # A handler that means to die puts the default back, and sends the signal again.
            if signal.getsignal(number) != signal.SIG_DFL:
                return
        signal.signal(number, signal.SIG_DFL)
        # This ends a child that has inherited the handler.
        signal.raise_signal(number)
        try:
            # No child outlives the first process, so none can clean up after it.
            _native.end_descendants([(os.getpid(), None)])
            for folder in companions.own_folders():
                shutil.rmtree(folder, ignore_errors=True)
        finally:
            # What a shell reports for a death by this signal.
            os._exit(128 + number)

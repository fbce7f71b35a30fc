"""What a process does as it exits: for a worker, exactly what a child of `multiprocessing` does."""

import atexit
import gc
import multiprocessing
import sys
import weakref
from collections.abc import Callable
from multiprocessing import popen_fork, util
from typing import Any

# Newer Pythons run a child's own exit handlers, and multiprocessing's clean-up as one of them.
_RUNS_HANDLERS = hasattr(popen_fork, "atexit")
_finalize: Any = weakref.finalize
_util: Any = util


def as_multiprocessing_child(body: Callable[[], object]) -> None:
    """Ansible and its plugins ask multiprocessing whether they are in a worker, and start children through it."""
    # Otherwise the collector would write to, and so copy, every object that the controller had.
    gc.freeze()
    process: Any = multiprocessing.get_context("fork").Process(target=body)
    if not _RUNS_HANDLERS:
        sys.exit(process._bootstrap())
    atexit._clear()
    atexit.register(_util._exit_function)
    try:
        sys.exit(process._bootstrap())
    finally:
        atexit._run_exitfuncs()


class ExitDuties:
    """Notices what has been registered, since this was made, to be run when the worker exits."""

    def __init__(self) -> None:
        self._handlers = _count_handlers()
        self._inherits_weakref_handler = _finalize._registered_with_atexit
        self._finalizers = self._list_finalizers()

    def have_grown(self) -> bool:
        if _count_handlers() > self._handlers:
            return True
        if self._list_finalizers() <= self._finalizers:
            return False
        # A finalizer goes with its object, which may be garbage already.
        gc.collect()
        return not self._list_finalizers() <= self._finalizers

    def _list_finalizers(self) -> set[object]:
        found: set[object] = {key for key in list(_util._finalizer_registry) if key[0] is not None}
        # An inherited handler has been cleared, and weakref never registers it again.
        if _RUNS_HANDLERS and not self._inherits_weakref_handler:
            found.update(each for each in list(_finalize._registry) if each.atexit)
        return found


def _count_handlers() -> int:
    """Without the one that serves all of weakref's finalizers, which does nothing once they have gone."""
    return atexit._ncallbacks() - bool(_finalize._registered_with_atexit) if _RUNS_HANDLERS else 0

"""Calling a function in a process of its own, which leaves nothing behind.

A keeper process stands between the caller and the child. It adopts the child's orphans, so that they can
be found even after the child is killed, without making the caller adopt the orphans of its other work.
"""

import atexit
import contextlib
import gc
import io
import logging
import math
import os
import pickle
import signal
import sys
import time
import traceback
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from ansible_myelin._native import Child, ResultQueue, Spawner, Writer, adopt_orphans, end_descendants

_T = TypeVar("_T")

# The tags of messages.
_RETURNED, _RAISED, _ENDED = range(3)
# Terminals and service managers send other signals to the whole group, and those are the child's to handle.
_GIVE_UP = signal.SIGALRM
_KEEPER_PATIENCE_SECONDS = 10
_LONGEST_DEATH_SECONDS = 3
_LONGEST_POLL_SECONDS = 3600


class _ChildTraceback(Exception):
    """The cause of an exception from the child. Its text is the traceback there."""


def run_in_fork(fn: Callable[[], _T], *, title: str | None = None, timeout: float | None = None) -> _T:
    """Call `fn` in a forked child, and return its value or raise its exception.

    `title` is what `ps` shows. When this returns or raises, the child and all that it started have ended.
    Raises TimeoutError after `timeout` seconds, ChildProcessError if the child ends without an answer, and
    pickle.PickleError if the answer cannot travel.
    """
    if not callable(fn):
        raise TypeError(f"fn must be callable, not {type(fn).__name__}")
    if timeout is not None and not timeout >= 0:
        raise ValueError(f"timeout must be None or at least 0 seconds, not {timeout!r}")

    messages, timed_out = _supervise(fn, title, math.inf if timeout is None else timeout)
    if _RETURNED in messages:
        try:
            return cast(_T, pickle.loads(messages[_RETURNED]))
        except Exception as error:
            raise pickle.UnpicklingError(f"the value that fn returned cannot be unpickled: {error}") from error
    if _RAISED in messages:
        raise _decode_exception(messages[_RAISED])
    if timed_out:
        raise TimeoutError(f"fn did not return within {timeout:g} s, so its process was ended")
    # Not at the top, where every import of the package would pay for it.
    from ansible_myelin._pool.children import describe_exit

    ending = describe_exit(int(messages[_ENDED])) if _ENDED in messages else "lost its keeper"
    raise ChildProcessError(f"fn did not return: its process {ending}")


@contextlib.contextmanager
def _own_exit_handlers() -> Iterator[None]:
    """In a forked child: after the block, run the exit handlers that it registered, and exit.

    A block that raises ends the child as `Spawner` does, with no handlers.
    """
    # The parent's garbage may hold a buffered file or a temporary folder, which is not ours to finalize.
    gc.freeze()
    # Handlers run newest first, so this one cuts the parent's off. Clearing them instead would drop
    # references, and so finalize what only they keep alive.
    atexit.register(_leave)
    # The modules that would see to these were imported by the parent, so their handlers are cut off too.
    atexit.register(_flush_own_files)
    atexit.register(_close_own_log_handlers, list(logging._handlerList))  # type: ignore[attr-defined]
    if util := sys.modules.get("multiprocessing.util"):
        # It skips those of other processes.
        atexit.register(util._run_finalizers)
    # All finalizers share one handler, which is registered on first use.
    finalize: Any = weakref.finalize
    for inherited in list(finalize._registry):
        inherited.atexit = False
    finalize._registered_with_atexit = False
    yield
    atexit._run_exitfuncs()


def _close_own_log_handlers(inherited: list[Any]) -> None:
    logging.shutdown([each for each in logging._handlerList if each not in inherited])  # type: ignore[attr-defined]


def _flush_own_files() -> None:
    """The parent's are frozen, and so not among the collector's objects."""
    for candidate in gc.get_objects():
        if type(candidate) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            # It may be closed or detached.
            with contextlib.suppress(OSError, ValueError):
                candidate.flush()


def _leave() -> None:
    for stream in (sys.stdout, sys.stderr):
        # A stream may be missing, broken or closed.
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()
    os._exit(0)


def _supervise(fn: Callable[[], object], title: str | None, timeout: float) -> tuple[dict[int, bytes], bool]:
    """The payloads that came, by tag, and whether the time ran out."""
    deadline = time.monotonic() + timeout
    queue = ResultQueue()
    # Two channels, since a child that is killed may leave half a message in its own.
    from_child, from_keeper = queue.writer(), queue.writer()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    keeper = Spawner._within_limit()._spawn(
        lambda: _keep(lambda: _answer(fn, from_child), title, mask, from_keeper),
        title="myelin keeper",
        prepare=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals()),
    )
    messages: dict[int, bytes] = {}
    try:
        unfinished = {from_child._channel, from_keeper._channel}
        for writer in (from_child, from_keeper):
            queue._watch(writer._channel, keeper)
            writer._close()
        while unfinished and (remaining := deadline - time.monotonic()) > 0:
            for channel, tag, payload in queue._poll(min(remaining, _LONGEST_POLL_SECONDS)):
                if tag is None:
                    unfinished.discard(channel)
                elif payload is not None:
                    messages[tag] = payload
    finally:
        _dismiss(keeper)
    return messages, bool(unfinished)


def _dismiss(keeper: Child) -> None:
    keeper._signal(_GIVE_UP)
    keeper._signal(signal.SIGCONT)
    try:
        keeper.wait(_KEEPER_PATIENCE_SECONDS)
    except TimeoutError:
        keeper._signal(signal.SIGKILL)
        keeper.wait()


def _keep(body: Callable[[], None], title: str | None, mask: set[int | signal.Signals], to_caller: Writer) -> None:
    """The keeper's life. All signals are blocked; `mask` is what the caller blocks."""
    gc.freeze()
    adopt_orphans()
    # A handler may need a lock that another thread of the caller held at the fork.
    disabled_level = logging.root.manager.disable
    logging.disable()
    # Otherwise the child's signals would wake the caller's event loop.
    signal.set_wakeup_fd(-1)
    # A caller that ignores SIGCHLD would cost us the child's status.
    on_child_exit = signal.signal(signal.SIGCHLD, lambda *_: None)

    def resume_as_caller() -> None:
        to_caller._close()
        logging.disable(disabled_level)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL if on_child_exit is None else on_child_exit)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    try:
        child = Spawner._within_limit()._spawn(body, title=title or "myelin child", prepare=resume_as_caller)
    except (OSError, TypeError, ValueError) as error:
        to_caller._send(_RAISED, _encode_exception(error))
        return
    status = _reap_until(child.pid)
    end_descendants([(os.getpid(), None)], daemons=True)
    _reap_all()
    if status is not None:
        to_caller._send(_ENDED, b"%d" % status)


def _reap_until(pid: int) -> int | None:
    """Reap adopted orphans until `pid` ends, and give its status. None means that the caller gave up."""
    while signal.sigwait({signal.SIGCHLD, _GIVE_UP}) != _GIVE_UP:
        if pid in (ended := reap_ended()):
            return ended[pid]
    return None


def _reap_all() -> None:
    """A killed process takes time to go on a busy machine. Another user's cannot be killed, so the wait ends."""
    deadline = time.monotonic() + _LONGEST_DEATH_SECONDS
    with contextlib.suppress(ChildProcessError):
        while time.monotonic() < deadline:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                time.sleep(0.005)


def reap_ended() -> dict[int, int]:
    """The status of each child that has ended. Only for a process whose children are all Myelin's."""
    statuses = {}
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            statuses[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    return statuses


def _answer(fn: Callable[[], object], to_caller: Writer) -> None:
    """The child's life."""
    pid = os.getpid()
    with _own_exit_handlers():
        try:
            tag, payload = _RETURNED, _encode_value(fn())
        except BaseException as error:
            # After a MemoryError, this is what makes room to report it.
            traceback.clear_frames(error.__traceback__)
            tag, payload = _RAISED, _encode_exception(error)
        if os.getpid() != pid:
            # fn forked, and this is its copy.
            _leave()
        to_caller._send(tag, payload)


def _encode_value(value: object) -> bytes:
    try:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        kind = type(value).__name__
        raise pickle.PicklingError(f"the {kind} that fn returned cannot be pickled: {error}") from error


def _encode_exception(error: BaseException) -> bytes:
    """The traceback as text, and two ways to rebuild the exception: its own, and from its parts."""
    forms = []
    for form in (error, (type(error), error.args, vars(error))):
        with contextlib.suppress(Exception):
            forms.append(pickle.dumps(form))
    return pickle.dumps((type(error).__name__, "".join(traceback.format_exception(error)), forms))


def _decode_exception(payload: bytes) -> BaseException:
    name, text, forms = pickle.loads(payload)
    error: BaseException = pickle.PicklingError(f"the {name} that fn raised cannot be pickled; see its traceback above")
    for form in forms:
        with contextlib.suppress(Exception):
            loaded = pickle.loads(form)
            error = loaded if isinstance(loaded, BaseException) else _assemble(*loaded)
            break
    error.__cause__ = _ChildTraceback(f"in the forked child:\n{text.rstrip()}")
    return error


def _assemble(kind: type[BaseException], args: tuple[object, ...], attributes: dict[str, object]) -> BaseException:
    """Pickle calls the class with `args`, which fails where `__init__` takes other arguments."""
    error = kind.__new__(kind)
    error.args = args
    vars(error).update(attributes)
    return error

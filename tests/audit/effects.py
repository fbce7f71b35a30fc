"""Noticing what could be seen from outside the process: files, programs, sockets and messages to the user."""

import contextlib
import contextvars
import functools
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any

from ansible import constants

from ansible_myelin._ansible.compat import features
from ansible_myelin._patching import Function, Need, PatchSet, Process, replaces

_ON_FILES = frozenset(
    f"os.{name}"
    for name in ("chmod", "chown", "link", "mkdir", "remove", "rename", "rmdir", "symlink", "truncate", "utime")
)
_ELSEWHERE = frozenset(
    {"os.exec", "os.fork", "os.forkpty", "os.kill", "os.killpg", "os.posix_spawn", "os.system", "subprocess.Popen"}
    | {"socket.bind", "socket.connect", "socket.sendmsg", "socket.sendto"}
)
_WATCHED = _ON_FILES | _ELSEWHERE | {"open"}

_effects: contextvars.ContextVar[list[str] | None] = contextvars.ContextVar("myelin_effects", default=None)
_warnings: contextvars.ContextVar[list[str] | None] = contextvars.ContextVar("myelin_warnings", default=None)
# Listeners for other audit events of Python's. Each hook slows every event, so there is only one.
listeners: dict[str, Callable[..., None]] = {}
_DISPLAY = "ansible.utils.display:Display."
_WHY = "The audit asks upstream again, and its warnings must not show"


@contextlib.contextmanager
def _collecting(variable: contextvars.ContextVar[list[str] | None]) -> Iterator[list[str]]:
    found: list[str] = []
    token = variable.set(found)
    try:
        yield found
    finally:
        variable.reset(token)


def noted() -> contextlib.AbstractContextManager[list[str]]:
    """List the effects that this thread has."""
    return _collecting(_effects)


def warnings_withheld() -> contextlib.AbstractContextManager[list[str]]:
    """List where this thread gives warnings and deprecations, in place of showing them."""
    return _collecting(_warnings)


def note(what: str) -> None:
    # To find a system library, Python asks the linker.
    stack = traceback.walk_stack(sys._getframe())
    if (found := _effects.get()) is not None and all(
        each.f_globals.get("__name__") != "ctypes.util" for each, _ in stack
    ):
        found.append(f"{what} in {_caller()}")


def _caller() -> str:
    frame: Any = sys._getframe(1)
    while frame.f_back:
        name = str(frame.f_globals.get("__name__"))
        if name.partition(".")[0] not in sys.stdlib_module_names and not name.endswith((__name__, "._patching.patch")):
            break
        frame = frame.f_back
    return f"{frame.f_globals.get('__name__')}:{frame.f_lineno}"


def _is_private(path: Any) -> bool:
    """Compiled modules, and the run's own temporary folder. An open descriptor was judged when it was opened."""
    if isinstance(path, int):
        return True
    name = os.fsdecode(path)
    return name == os.devnull or "__pycache__" in name or name.startswith(constants.DEFAULT_LOCAL_TMP)


def _is_in_tempfile() -> bool:
    """Making a file with no name, or removing a tree, which was judged at its root."""
    caller = sys._getframe(2).f_code
    return caller.co_filename.endswith(("/tempfile.py", "/shutil.py")) and (
        caller.co_name.startswith(("_rmtree", "_get_default_tempdir"))
        or "TemporaryFile" in caller.co_qualname.split(".")
    )


def _hear(event: str, args: tuple[Any, ...]) -> None:
    if event in listeners:
        listeners[event](*args)
    elif event in _WATCHED and _effects.get() is not None:
        if event == "open" and not args[2] & (os.O_WRONLY | os.O_RDWR):
            return
        if event in _ELSEWHERE or not (_is_private(args[0]) or _is_in_tempfile()):
            note("open for writing" if event == "open" else event)


def listen() -> None:
    listeners["shutil.rmtree"] = lambda path, *_: None if _is_private(path) else note("shutil.rmtree")
    sys.addaudithook(_hear)


def _was_given(display: Any, message: object = None) -> bool:
    """Ansible drops a warning that the job's result already has, or that it has shown."""
    if context := features.warning_context():
        return any(warning.event.msg == message for warning in context.get_warnings())
    return isinstance(message, str) and any(message in shown for shown in display._warns)


class Withholding(PatchSet):
    name = "audit_warnings"
    need = Need.EVERYTHING
    processes = Process.CONTROLLER | Process.WORKER

    @replaces(_DISPLAY + "warning", _WHY)
    @replaces(_DISPLAY + "deprecated", _WHY)
    @replaces(_DISPLAY + "error_as_warning", _WHY, features.WITH_DATA_TAGS)
    def withholding(self, show: Function) -> Function:
        @functools.wraps(show)
        def warn(*args: Any, **kwargs: Any) -> Any:
            # Upstream searches the stack for the plugin that is deprecating something, and skips frames that have this.
            _skip_stackwalk = True
            if (withheld := _warnings.get()) is None:
                return show(*args, **kwargs)
            if show.__name__ != "warning" or not _was_given(*args[:2]):
                withheld.append(_caller())
            return None

        return warn

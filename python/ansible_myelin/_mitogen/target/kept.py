"""A fork that runs the built-in modules for files one after another, since forking would cost more than they do.

After each, Ansible's own state is put back. If anything else has changed, or the module has failed, the fork ends.
"""

from __future__ import annotations

import atexit
import contextlib
import io
import os
import stat
import sys
import tempfile
import zipimport
from collections.abc import Iterator
from types import ModuleType
from typing import Any, NoReturn

from ansible_myelin._mitogen.target import frames, running
from ansible_myelin._mitogen.target.libraries import Libraries

_MOST_MODULES = 500
_LARGEST_REPLY = 1 << 20


def _containers(value: Any, seen: set[int]) -> Iterator[Any]:
    """The dicts, lists and sets that hold the state of a module of Ansible's, or of an object of one of its classes."""
    if id(value) in seen:
        return
    seen.add(id(value))
    if type(value) in (dict, list, set):
        yield value
        for item in list(value.values() if type(value) is dict else value):
            yield from _containers(item, seen)
    elif type(value).__module__.startswith("ansible.") and not isinstance(value, type):
        yield from _containers(getattr(value, "__dict__", None), seen)


def _open_files() -> set[int]:
    """Not sockets, since the system's log keeps one."""
    found = set()
    for fd in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):
            if not stat.S_ISSOCK(os.fstat(fd).st_mode):
                found.add(fd)
    return found


def _surroundings() -> tuple[Any, ...]:
    umask = os.umask(0o077)
    os.umask(umask)
    return umask, os.getcwd(), dict(os.environb)


class _State:
    def __init__(self) -> None:
        self._names = set(sys.modules)
        own = [each for name, each in sys.modules.items() if name.partition(".")[0] == "ansible"]
        seen = {id(vars(sys.modules["builtins"])), id(sys.modules)}
        roots = [vars(each) for each in own if isinstance(each, ModuleType)]
        roots += [sys.path_importer_cache, getattr(zipimport, "_zip_directory_cache", {})]
        self._saved = [(each, each.copy()) for root in roots for each in _containers(root, seen)]
        self._path = sys.path[:]
        self._files, self._surroundings = _open_files(), _surroundings()

    def restore(self) -> bool:
        """Whether all is as it was."""
        for name in sys.modules.keys() - self._names:
            if name.startswith("ansible"):
                del sys.modules[name]
        for container, saved in self._saved:
            if container != saved:
                container.clear()
                (container.extend if type(container) is list else container.update)(saved)
        sys.path, tempfile.tempdir = self._path[:], None
        # A program that is open for writing cannot be run.
        left_open = _open_files() - self._files
        for fd in left_open:
            os.close(fd)
        return not left_open and _surroundings() == self._surroundings


def serve(channel: int, libraries: Libraries) -> NoReturn:
    try:
        state = None
        # Without /dev/fd, say. The module must run all the same.
        with contextlib.suppress(OSError):
            state = _State()
        for count in range(_MOST_MODULES, -1, -1):
            request, (wrapper, library, *values) = frames.unpack(frames.read(channel))
            outputs = io.BytesIO(), io.BytesIO()
            streams = [io.TextIOWrapper(each, "utf-8", "backslashreplace", write_through=True) for each in outputs]
            sys.stdout, sys.stderr = streams
            libraries.follow_wrapper(is_plain=True)
            code = running.run(running.Module(wrapper, library, values, is_plain=True))
            atexit._run_exitfuncs()
            stdout, stderr = (each.getvalue() for each in outputs)
            if request["terminal"]:
                stdout, stderr = (stdout + stderr).replace(b"\n", b"\r\n"), b""
            goes_on = False
            with contextlib.suppress(OSError):
                goes_on = bool(state and state.restore()) and code == 0 and count > 0 and len(stdout) < _LARGEST_REPLY
            reply = {"number": request["number"], "rc": code if isinstance(code, int) else 1, "goes_on": goes_on}
            frames.write(channel, frames.pack(reply, stdout, stderr))
            if not goes_on:
                break
    finally:
        # It counts only if there was no reply.
        os._exit(1)

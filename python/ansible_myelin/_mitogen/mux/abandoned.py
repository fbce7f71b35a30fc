"""Ending a local interpreter whose job has timed out, with the commands that it was running."""

import contextlib
import os
import signal
from pathlib import Path

from ansible_myelin import _native


def end(interpreter: int, children: list[int]) -> None:
    """`children` are its interpreters for `become`, which run in sessions of their own.

    A module runs in the interpreter itself, so ending the commands alone would let it go on to its next step.
    """
    # Each child has named its own pid, and may be a less trusted user.
    roots = [interpreter, *(pid for pid in children if _descends_from(pid, interpreter))]
    # Stopped, they start nothing new, and their commands can still be found through them.
    _signal(roots, signal.SIGSTOP)
    try:
        orphans = _writers_to(roots)
        _signal(orphans, signal.SIGSTOP)
        roots += orphans
        _native.end_descendants([(pid, None) for pid in roots])
    finally:
        _signal(roots, signal.SIGKILL)


def _signal(pids: list[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _parent(pid: int) -> int:
    try:
        return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
    except OSError:
        return 0


def _descends_from(pid: int, ancestor: int) -> bool:
    while pid and pid != ancestor:
        pid = _parent(pid)
    return bool(pid)


def _pipes(pid: int, only: tuple[str, ...] = ()) -> set[str]:
    found = set()
    with contextlib.suppress(OSError):
        for number in only or os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(FileNotFoundError):
                found.add(os.readlink(f"/proc/{pid}/fd/{number}"))
    return {target for target in found if target.startswith("pipe:")}


def _writers_to(interpreters: list[int]) -> list[int]:
    """Commands that a shell left in the background, whose output an interpreter is still waiting for.

    Their process group would not tell them from other jobs' commands, since all interpreters share it.
    """
    awaited = set().union(*map(_pipes, interpreters)) - _pipes(os.getpid())
    writers = []
    for folder in Path("/proc").glob("[0-9]*"):
        pid = int(folder.name)
        if _pipes(pid, ("1", "2")) & awaited and not _descends_from(pid, interpreters[0]):
            with contextlib.suppress(ProcessLookupError):
                if os.getsid(pid) in map(os.getsid, interpreters):
                    writers.append(pid)
    return writers

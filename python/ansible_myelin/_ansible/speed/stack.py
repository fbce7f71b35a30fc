"""Raising Python's recursion limit for deeply nested variables, to make up for Myelin's own stack frames."""

import contextlib
import sys
import threading
from collections.abc import Iterator

# For each of Ansible's frames between one variable and the next, Myelin adds 0.7, or about twice that when it reports.
_FACTOR = 3
_AS_IT_IS = contextlib.nullcontext()


def _has_frames(count: int) -> bool:
    try:
        sys._getframe(count)
    except ValueError:
        return False
    return True


class _Limit:
    """All threads share it. There is no lock, which a fork could inherit held."""

    def __init__(self) -> None:
        self._deep_threads: set[int] = set()
        self._usual = 0

    def room(self) -> contextlib.AbstractContextManager[None]:
        """For one rendering. Only a deep one raises the limit, so other recursion ends where it does in stock."""
        is_needed = _has_frames(sys.getrecursionlimit() // 4) and threading.get_ident() not in self._deep_threads
        return self._raised() if is_needed else _AS_IT_IS

    def is_past_usual(self) -> bool:
        return bool(self._deep_threads) and _has_frames(self._usual)

    @contextlib.contextmanager
    def _raised(self) -> Iterator[None]:
        thread = threading.get_ident()
        # If the limit is raised, it is not the usual one: another thread may be about to restore that.
        if (limit := sys.getrecursionlimit()) != self._usual * _FACTOR:
            self._usual = limit
        try:
            self._deep_threads.add(thread)
            sys.setrecursionlimit(self._usual * _FACTOR)
            yield
        finally:
            self._deep_threads.discard(thread)
            if not self._deep_threads:
                sys.setrecursionlimit(self._usual)


limit = _Limit()

"""Compiling each file of `module_utils` once in a mux. Mitogen compiles them all again for each module that it scans.

Files are still read each time, and the answers are kept by their text, so none can be stale.
"""

import functools
from types import CodeType

import ansible_mitogen.module_finder as finder

from ansible_myelin import _seams

_SEAMS = ("ansible_mitogen.module_finder:walk_imports(code, prefix)",)
_MOST_FILES = 256


def install() -> None:
    if _seams.first_broken(_SEAMS):
        return
    walk = finder.walk_imports

    @functools.lru_cache(_MOST_FILES)
    def imports_of(code: CodeType, prefix: str | None = None) -> tuple[str, ...]:
        return tuple(walk(code, prefix))

    finder.compile = functools.lru_cache(_MOST_FILES)(compile)
    finder.walk_imports = imports_of

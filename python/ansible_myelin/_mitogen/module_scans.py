"""Compiling each file once in a mux, to find its imports. Mitogen does that again for each module that needs the file.

Files are still read each time, and the answers are kept by their text, so none can be stale. The code is never run.
"""

import functools
from types import CodeType

import ansible_mitogen.module_finder as finder
import mitogen.master

from ansible_myelin import _seams

_SEAMS = (
    "ansible_mitogen.module_finder:walk_imports(code, prefix)",
    "mitogen.master:ModuleFinder.find_related_imports(fullname)",
)
_MOST_FILES = 256

_code: dict[tuple[str | bytes, str], CodeType] = {}


def _compile(source: str | bytes, name: str, mode: str) -> CodeType:
    if code := _code.get((source, mode)):
        return code
    if len(_code) >= _MOST_FILES:
        _code.clear()
    compiled: CodeType = compile(source, name, mode)
    _code[source, mode] = compiled
    return compiled


def install() -> None:
    if _seams.first_broken(_SEAMS):
        return
    walk = finder.walk_imports

    @functools.lru_cache(_MOST_FILES)
    def imports_of(code: CodeType, prefix: str | None = None) -> tuple[str, ...]:
        return tuple(walk(code, prefix))

    finder.compile = mitogen.master.compile = _compile
    finder.walk_imports = imports_of

"""Compiling each file once in a mux, to find its imports. Mitogen does that again for each module that needs the file.

Files are still read each time, and the answers are kept by their text, so none can be stale. The code is never run.
"""

import functools
from types import CodeType

from ansible_myelin._patching import Function, Need, PatchSet, Process, replaces

_MOST_FILES = 256
_ONCE = "Each file is compiled once to find its imports"


class ModuleScans(PatchSet):
    name = "module_scans"
    need = Need.SPEED
    processes = Process.MUX
    relies_on = (
        "ansible_mitogen.module_finder:scan",
        "ansible_mitogen.module_finder:walk_imports",
        "mitogen.master:ModuleFinder.find_related_imports",
    )

    def __init__(self) -> None:
        self._code: dict[tuple[str | bytes, str], CodeType] = {}

    def _compile(self, source: str | bytes, name: str, mode: str) -> CodeType:
        if code := self._code.get((source, mode)):
            return code
        if len(self._code) >= _MOST_FILES:
            self._code.clear()
        compiled: CodeType = compile(source, name, mode)
        self._code[source, mode] = compiled
        return compiled

    @replaces("ansible_mitogen.module_finder:compile", _ONCE, is_new=True)
    @replaces("mitogen.master:compile", _ONCE, is_new=True)
    def compiling_once(self, _: object) -> Function:
        return self._compile

    @replaces("ansible_mitogen.module_finder:walk_imports(code, prefix)", "A file's imports are listed once")
    def walking_once(self, walk: Function) -> Function:
        @functools.lru_cache(_MOST_FILES)
        def imports_of(code: CodeType, prefix: str | None = None) -> tuple[str, ...]:
            return tuple(walk(code, prefix))

        return imports_of

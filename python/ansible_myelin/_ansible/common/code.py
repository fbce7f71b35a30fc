"""Noticing that somebody has patched a library."""

import gc
import sys
from typing import Any

from ansible_myelin import _native


def is_code(value: Any) -> bool:
    return callable(value) or isinstance(value, staticmethod | classmethod | property)


class Code:
    """The functions and classes of the modules whose names start with one of `packages`, as they are now."""

    def __init__(self, *packages: str) -> None:
        modules = [vars(module) for name, module in list(sys.modules.items()) if name.startswith(packages)]
        classes = {value for module in modules for value in list(module.values()) if issubclass(type(value), type)}
        classes = {kind for kind in classes if str(kind.__module__).startswith(packages)}
        # The only referent of a class's read-only view is the dict behind it.
        self._namespaces = modules + [gc.get_referents(vars(kind))[0] for kind in classes]
        self._code = list(map(_code_in, self._namespaces))
        self._snapshots = list(map(_shallow, self._namespaces))
        self._of_all = _native.Snapshot.of_top_levels(self._namespaces)

    def unchanged(self) -> bool:
        if self._of_all.unchanged():
            return True
        for index, (namespace, code) in enumerate(zip(self._namespaces, self._code, strict=True)):
            if not self._snapshots[index].unchanged():
                now = _code_in(namespace)
                if now.keys() != code.keys() or any(now[name] is not code[name] for name in now):
                    return False
                self._snapshots[index] = _shallow(namespace)
        self._of_all = _native.Snapshot.of_top_levels(self._namespaces)
        return True


def _shallow(namespace: dict[str, Any]) -> _native.Snapshot:
    return _native.Snapshot.of_top_levels([namespace])


def _code_in(namespace: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in list(namespace.items()) if is_code(value)}

"""The zip in a module's payload, compiled once, with what every module imports already imported."""

from __future__ import annotations

import base64
import builtins
import functools
import importlib
import importlib.util
import io
import linecache
import marshal
import os
import sys
import tempfile
import warnings
import zipfile
import zipimport
from types import ModuleType
from typing import Any

# Importing these reads nothing that `watch.of_python` does not cover. Each release has only some.
_PRELOADED = (
    "ansible.module_utils.basic",
    "ansible.module_utils._internal._ansiballz._loader",
    "ansible.module_utils._internal._json._profiles._module_legacy_c2m",
    "ansible.module_utils._internal._json._profiles._module_legacy_m2c",
)
# The header of a .pyc that Python takes without looking at its source (PEP 552).
_UNCHECKED = importlib.util.MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)


class OtherLibrary(Exception):
    """The payload has its own version of a file that has been imported."""


def _lines_for_tracebacks(path: str, source: bytes) -> None:
    linecache.cache[path] = (functools.partial(importlib.util.decode_source, source),)


class Libraries:
    def __init__(self) -> None:
        # Where the first payload was. All code is compiled as if it were there, since Ansible compares such paths.
        self._root = ""
        # The attributes of each imported module, and its file.
        self._modules: list[tuple[dict[str, Any], str]] = []
        self._packages: list[tuple[dict[str, Any], str]] = []
        self._imported: dict[str, bytes] = {}
        self._compiled: dict[tuple[str, bytes], bytes | None] = {}

    def prepare(self, encoded: bytes, is_plain: bool) -> bytes:
        """The zip to give the wrapper. A plain module never reads it, so it gets only what is not imported."""
        with zipfile.ZipFile(io.BytesIO(base64.b64decode(encoded))) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
        if not self._root:
            self._preload(files)
        if any(files.get(name, source) != source for name, source in self._imported.items()):
            raise OtherLibrary
        rest = {name: source for name, source in files.items() if name not in self._imported}
        return base64.b64encode(self._add_compiled(b"" if is_plain else base64.b64decode(encoded), rest))

    def _add_compiled(self, start: bytes, files: dict[str, bytes]) -> bytes:
        buffer = io.BytesIO(start)
        with zipfile.ZipFile(buffer, "a") as archive:
            for name, source in files.items():
                code = self._compile(name, source) if name.endswith(".py") else None
                if code:
                    archive.writestr(zipfile.ZipInfo(name + "c"), code)
                elif not start:
                    archive.writestr(zipfile.ZipInfo(name), source)
        return buffer.getvalue()

    def _compile(self, name: str, source: bytes) -> bytes | None:
        """None leaves the file to the import that needs it, along with its error or its warning."""
        if (name, source) not in self._compiled:
            path = os.path.join(self._root, name)
            with warnings.catch_warnings(record=True) as caught:
                try:
                    code = _UNCHECKED + marshal.dumps(compile(source, path, "exec", dont_inherit=True))
                except (SyntaxError, ValueError):
                    code = b""
            self._compiled[name, source] = code if code and not caught else None
            _lines_for_tracebacks(path, source)
        return self._compiled[name, source]

    def _preload(self, files: dict[str, bytes]) -> None:
        with tempfile.TemporaryDirectory(prefix="ansible_payload_") as folder:
            self._root = os.path.join(os.path.realpath(folder), "ansible_payload.zip")
            with open(self._root, "wb") as file:
                file.write(self._add_compiled(b"", files))
            sys.path.insert(0, self._root)
            for name in _PRELOADED:
                if name.replace(".", "/") + ".py" in files:
                    importlib.import_module(name)
            sys.path.remove(self._root)
        # Each module chooses its own.
        tempfile.tempdir = None
        for path in [path for path in sys.path_importer_cache if path.startswith(self._root)]:
            del sys.path_importer_cache[path]
        for module in list(sys.modules.values()):
            path = vars(module).get("__file__") or "" if isinstance(module, ModuleType) else ""
            if path.startswith(self._root):
                name = path[len(self._root) + 1 :].rstrip("c")
                self._imported[name] = files[name]
                self._modules.append((vars(module), name))
        self._packages = [each for each in self._modules if each[1].endswith("/__init__.py")]

    def follow_wrapper(self, is_plain: bool) -> None:
        """In a fork: once the wrapper has written its zip, what is imported already must seem to come from there."""
        real_import = builtins.__import__

        def watching_import(name: str, *args: Any, **kwargs: Any) -> Any:
            if name.startswith("ansible."):
                builtins.__import__ = real_import
                self._move_to(sys.path[0], is_plain)
            return real_import(name, *args, **kwargs)

        builtins.__import__ = watching_import

    def _move_to(self, root: str, is_plain: bool) -> None:
        importer = functools.lru_cache(maxsize=None)(zipimport.zipimporter)
        for attributes, name in self._packages if is_plain else self._modules:
            path = attributes["__file__"] = f"{root}/{name}"
            folder = path.rpartition("/")[0]
            if "__path__" in attributes and name.endswith("/__init__.py"):
                attributes["__path__"][:] = [folder]
                folder = folder.rpartition("/")[0]
            if not is_plain:
                spec = attributes["__spec__"]
                spec.origin, spec.loader = path, importer(folder)
                attributes["__loader__"] = spec.loader

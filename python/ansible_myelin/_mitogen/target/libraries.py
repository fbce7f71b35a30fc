"""The zips in modules' scripts: each file is compiled once, and what every module imports is imported once."""

from __future__ import annotations

import base64
import contextlib
import functools
import gc
import importlib
import importlib.util
import io
import marshal
import os
import sys
import warnings
import zipfile
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType

# What Ansible's wrapper imports.
_STANDARD = ("datetime", "pkgutil", "runpy", "shutil", "tempfile")
# Each release has only some.
_PRELOADED = (
    "ansible.module_utils.basic",
    "ansible.module_utils._internal._ansiballz._loader",
    "ansible.module_utils._internal._json._profiles._module_legacy_c2m",
    "ansible.module_utils._internal._json._profiles._module_legacy_m2c",
)
# Where all of it seems to be. Ansible compares such paths, and nobody can make a file here.
_ROOT = "/proc/self/ansible_payload.zip/"


def _texts(code: CodeType) -> Iterator[str]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _texts(constant)
        elif isinstance(constant, (str, bytes)):
            yield constant if isinstance(constant, str) else constant.decode("latin-1")


@functools.lru_cache(maxsize=128)
def _unzip(encoded: str) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(base64.b64decode(encoded))) as archive:
        return {name: archive.read(name) for name in archive.namelist() if name.endswith(".py")}


@functools.lru_cache(maxsize=None)
def _compiled(name: str, source: bytes) -> CodeType | None:
    """None leaves the file to the import that needs it, along with its error or its warning."""
    with warnings.catch_warnings(record=True) as caught:
        try:
            code = compile(source, _ROOT + name, "exec", dont_inherit=True)
        except (SyntaxError, ValueError):
            return None
    return None if caught else code


def _stamp(path: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_ctime_ns


def _loaded_files() -> set[str]:
    """What this process has loaded, and where it has looked."""
    with open("/proc/self/maps", "rb") as maps:
        mapped = {os.fsdecode(line[line.index(b"/") : -1]) for line in maps if b"/" in line}
    imported = (each for name, each in list(sys.modules.items()) if name != "__main__")
    modules = (vars(each).get("__file__") for each in imported if isinstance(each, ModuleType))
    found = {
        *mapped,
        *sys.path,
        "/etc/ld.so.cache",
        "/etc/ld.so.preload",
        *(path for path in modules if isinstance(path, str)),
    }
    return {path for path in found if not path.startswith(_ROOT)}


class Libraries:
    """Also the importer of `files`, which in a fork are those of its module."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        # None until that has been tried, and empty if it failed.
        self._imported: dict[str, bytes] | None = None
        self._stamps = {path: _stamp(path) for path in _loaded_files()}

    def are_outdated(self) -> bool:
        return any(_stamp(path) != stamp for path, stamp in self._stamps.items())

    def of(self, script: CodeType) -> dict[str, bytes]:
        # Every zip starts so in base 64.
        return _unzip(max((text for text in _texts(script) if text.startswith("UEsD")), key=len))

    def bytecode(self, library: dict[str, bytes]) -> dict[bytes, bytes]:
        codes = ((source, _compiled(name, source)) for name, source in library.items())
        return {source: marshal.dumps(code) for source, code in codes if code}

    def can_run(self, library: dict[str, bytes]) -> bool:
        """Not if it has its own version of a file that has been imported."""
        if not all(_compiled(name, source) for name, source in library.items()):
            return False
        if self._imported is None:
            self._preload(library)
        # A collection in a fork would touch, and so copy, every page.
        gc.freeze()
        imported = self._imported or {}
        return bool(imported) and all(library.get(name, source) == source for name, source in imported.items())

    def _preload(self, library: dict[str, bytes]) -> None:
        self.files, self._imported = library, {}
        sys.meta_path.insert(0, self)
        # Ansible's code may raise anything, or exit, in a Python that it does not suit. The module's own will say why.
        with contextlib.suppress(BaseException):
            for name in (*_STANDARD, *filter(self._file_of, _PRELOADED)):
                importlib.import_module(name)
            self._imported = {file: library[file] for file in filter(None, map(self._file_of, sys.modules))}
        self._stamps = {**{path: _stamp(path) for path in _loaded_files()}, **self._stamps}

    def _file_of(self, name: str) -> str:
        stem = name.replace(".", "/")
        return next((file for file in (stem + "/__init__.py", stem + ".py") if file in self.files), "")

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        file = self._file_of(name)
        return importlib.util.spec_from_file_location(name, _ROOT + file, loader=self) if file else None  # type: ignore[arg-type]

    def is_package(self, name: str) -> bool:
        return self._file_of(name).endswith("/__init__.py")

    def get_source(self, name: str) -> str:
        return importlib.util.decode_source(self.files[self._file_of(name)])

    def get_code(self, name: str) -> CodeType | None:
        file = self._file_of(name)
        return _compiled(file, self.files[file])

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(self.get_code(module.__name__) or "", vars(module))

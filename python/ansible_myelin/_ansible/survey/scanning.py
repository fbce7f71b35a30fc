"""Finding the names of plugins in the text of a project's files.

A filter can hide in any variable or template. A word that only looks like a plugin's name does no harm, since no plugin
is found for it.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

YAML_SUFFIXES = ("", ".yml", ".yaml", ".json")
_LARGEST_FILE = 16 << 20
_NAME = r"""["']?([A-Za-z_][\w.]*)"""
_QUOTED = r"""["']([\w.]+)["']"""
_VALUE = r"""["']?\s{0,9}[:=]\s{0,9}"""
_IN_TEXT = {
    "filter": re.compile(rf"(?:\|\s*|\bfilter\s+)(?=([A-Za-z_][\w.]*))|\bmap\(\s*{_QUOTED}"),
    "test": re.compile(
        rf"""\bis\s+(?:not\s+)?([A-Za-z_][\w.]*)|\b(?:select|reject)(?:\(|attr\(\s*["'][\w.]+["']\s*,)\s*{_QUOTED}"""
    ),
    "lookup": re.compile(rf"\b(?:lookup|query|q)\(\s*{_QUOTED}"),
    "connection": re.compile(rf"\bansible_connection{_VALUE}{_NAME}"),
    "become": re.compile(rf"\bansible_become_method{_VALUE}{_NAME}"),
    "variable": re.compile(rf"\b(ansible_(?:ssh_)?pipelining|myelin_transport){_VALUE}"),
}
_COMMENT = re.compile(r"^[ \t]*#.*", re.MULTILINE)


class Use(NamedTuple):
    kind: str
    name: str
    # Where an action's short name is looked for.
    collections: tuple[str, ...] = ()


def shown(path: object) -> str:
    return str(path).removeprefix(os.path.join(os.getcwd(), ""))


def files_in(folder: Path) -> Iterator[Path]:
    for here, _, names in sorted(os.walk(folder)):
        yield from (Path(here, name) for name in sorted(names) if not name.startswith(".") and name[-1] != "~")


class Scanner:
    def __init__(self) -> None:
        # Each with the first place where it was seen.
        self.uses: dict[Use, str] = {}
        self.files: set[Path] = set()
        self.encrypted: set[Path] = set()
        # What was not read, and why.
        self.skipped: list[str] = []

    def inventory(self, source: str) -> None:
        if (path := Path(os.path.abspath(source))).is_dir():
            self.folders(path, ("",))
        elif path.is_file():
            self.file(path)
            self.folders(path.parent, ("group_vars", "host_vars"))

    def folders(self, parent: Path, names: Iterable[str]) -> None:
        for name in names:
            for path in files_in(parent / name):
                self.file(path)

    def file(self, path: Path) -> None:
        if path not in self.files and (problem := self._scan(path)):
            self.skipped.append(f"{shown(path)} {problem}")

    def _scan(self, path: Path) -> str | None:
        try:
            # Reading a pipe would never end.
            if not path.is_file():
                return "is not a file"
            if path.stat().st_size > _LARGEST_FILE:
                return f"is over {_LARGEST_FILE >> 20} MiB"
            text = path.read_text("utf-8-sig", "replace")
        except OSError as error:
            return f"cannot be read: {error.strerror}"
        if text.startswith("$ANSIBLE_VAULT"):
            self.encrypted.add(path)
            return "is encrypted"
        self.files.add(path)
        # In a template, such a line is rendered like any other.
        text = _COMMENT.sub("", text) if path.suffix in YAML_SUFFIXES and "templates" not in path.parts else text
        for kind, pattern in _IN_TEXT.items():
            line, position = 1, 0
            for match in pattern.finditer(text):
                if (use := Use(kind, match[match.lastindex or 0])) not in self.uses:
                    line, position = line + text.count("\n", position, match.start()), match.start()
                    self.uses[use] = f"{shown(path)}:{line}"
        return None

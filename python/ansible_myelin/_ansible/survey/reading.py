"""Finding the names of plugins in a playbook, its roles and its variables.

Ansible's own loading would run lookups, need passwords, and see no dynamic include. So every file of each role is read
as text. A word that only looks like a plugin's name does no harm, since no plugin is found for it.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from ansible import constants
from ansible.module_utils.common.yaml import SafeLoader
from ansible.playbook.task import Task
from ansible.utils.collection_loader import _collection_finder as collections

_LARGEST_FILE = 16 << 20
_YAML = ("", ".yml", ".yaml", ".json")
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
_KEYWORDS = {"connection": "connection", "become_method": "become", "strategy": "strategy"}
_TASK_LISTS = ("pre_tasks", "tasks", "post_tasks", "handlers", "block", "rescue", "always")


class Use(NamedTuple):
    kind: str
    name: str
    # Where an action's short name is looked for.
    collections: tuple[str, ...] = ()


class Unreadable(Exception):
    """The message names the file and the cause."""


def _shown(path: Path) -> str:
    return str(path).removeprefix(os.path.join(os.getcwd(), ""))


def _place(path: Path, node: Any) -> str:
    return f"{_shown(path)}:{node.start_mark.line + 1}"


def _items(node: Any) -> list[Any]:
    """One value stands for a list of it."""
    return [] if node is None or node.tag.endswith(":null") else list(node.value) if node.id == "sequence" else [node]


def _fields(node: Any, *, merges: bool = True) -> dict[str, Any]:
    if node is None or node.id != "mapping":
        return {}
    own = {key.value: value for key, value in node.value if key.id == "scalar"}
    merged = [_fields(each, merges=False) for each in _items(own.pop("<<", None)) if merges]
    return {key: value for each in (*merged, own) for key, value in each.items()}


def _text(node: Any) -> str:
    return str(node.value).strip() if node is not None and node.id == "scalar" and node.tag != "!vault" else ""


def _argument(node: Any, *names: str) -> str:
    """Written as a mapping, as `name=value`, or bare."""
    if fields := _fields(node):
        return next((_text(fields[name]) for name in names if name in fields), "")
    text = _text(node)
    named = re.search(rf"\b(?:{'|'.join(names)})=(\S+)", text)
    return text if "{" in text else (named[1] if named else text.partition(" ")[0]).strip("'\"")


def _files_in(folder: Path) -> Iterator[Path]:
    for here, _, names in sorted(os.walk(folder)):
        yield from (Path(here, name) for name in sorted(names) if not name.startswith(".") and name[-1] != "~")


class Reader:
    def __init__(self) -> None:
        # Each with the first place where it was seen.
        self.uses: dict[Use, str] = {}
        self.skipped: list[str] = []
        # Of playbooks and roles, which may hold plugins.
        self.folders: dict[Path, None] = {}
        self.files: set[Path] = set()
        self.roles: set[Path] = set()
        self.plays = 0
        self._parsed: set[Path] = set()

    def playbook(self, name: str, folder: Path) -> None:
        found = collections._get_collection_playbook_path(name)
        path = Path(os.path.abspath(found[1] if found else folder / name))
        if path in self._parsed:
            return
        root = self._parse(path)
        plays = [_fields(node) for node in _items(root)]
        imports = [[v for k, v in play.items() if k.rpartition(".")[2] == "import_playbook"] for play in plays]
        if (
            not plays
            or root.id != "sequence"
            or not all("hosts" in a or b for a, b in zip(plays, imports, strict=True))
        ):
            raise Unreadable(f"{_shown(path)} is not a playbook, which is a list of plays that each have `hosts`")
        if path.parent not in self.folders:
            self.folders[path.parent] = None
            self._scan_folders(path.parent, ("group_vars", "host_vars", "templates"))
        for play, imported in zip(plays, imports, strict=True):
            if imported:
                self._follow(_text(imported[0]), _place(path, imported[0]), self.playbook, path.parent)
            else:
                self._play(play, path, (found[2],) if found else ())

    def inventory(self, source: str) -> None:
        if (path := Path(os.path.abspath(source))).is_dir():
            self._scan_folders(path, ("",))
        elif path.is_file():
            self._attempt(self._scan, path)
            self._scan_folders(path.parent, ("group_vars", "host_vars"))

    def _play(self, play: dict[str, Any], path: Path, searched: tuple[str, ...]) -> None:
        self.plays += 1
        searched += tuple(map(_text, _items(play.get("collections"))))
        if not _text(play.get("strategy")):
            self.uses.setdefault(Use("strategy", str(constants.DEFAULT_STRATEGY)), "the default")
        self._task(play, path, searched, path.parent, set())
        for node in _items(play.get("roles")):
            self._follow_role(node, path, searched, path.parent)
        for node in (each for choices in _items(play.get("vars_files")) for each in _items(choices)):
            self._follow(_text(node), _place(path, node), lambda name: self._scan(path.parent / name))

    def _task(self, task: dict[str, Any], path: Path, searched: tuple[str, ...], base: Path, seen: set[int]) -> None:
        """Or a block, or a play. `base` is the playbook's folder."""
        is_play = "hosts" in task
        searched += () if is_play else tuple(map(_text, _items(task.get("collections"))))
        for key, node in task.items():
            place, short = _place(path, node), key.rpartition(".")[2]
            if key in _TASK_LISTS:
                self._tasks(node, path, searched, base, seen)
            elif key in _KEYWORDS:
                self._note(Use(_KEYWORDS[key], _text(node)), place)
            elif is_play:
                continue
            elif key.startswith("with_"):
                self._note(Use("lookup", key.removeprefix("with_")), place)
            elif key in ("action", "local_action"):
                self._note(Use("action", _argument(node, "module"), searched), place)
            elif short in ("include_role", "import_role"):
                self._follow_role(node, path, searched, base)
            elif short in ("include_tasks", "import_tasks"):
                name = _argument(node, "file")
                # All of a role's own files are read anyway.
                if "{" not in name or self.roles.isdisjoint(path.parents):
                    self._follow(name, place, self._included, path, searched, base)
            elif key not in Task.fattributes:
                self._note(Use("action", key, searched), place)

    def _tasks(self, node: Any, path: Path, searched: tuple[str, ...], base: Path, seen: set[int]) -> None:
        for each in _items(node):
            # An alias is the same node again.
            if id(each) not in seen:
                seen.add(id(each))
                self._task(_fields(each), path, searched, base, seen)

    def _included(self, name: str, path: Path, searched: tuple[str, ...], base: Path) -> None:
        of_roles = (each / "tasks" for each in path.parents if each in self.roles)
        choices = [Path(os.path.abspath(each / name)) for each in (path.parent, *of_roles, base)]
        self._task_file(next(filter(Path.is_file, choices), choices[0]), searched, base)

    def _task_file(self, path: Path, searched: tuple[str, ...], base: Path) -> None:
        if path not in self._parsed:
            self._tasks(self._parse(path), path, searched, base, set())

    def _follow_role(self, node: Any, path: Path, searched: tuple[str, ...], base: Path) -> None:
        self._follow(_argument(node, "role", "name"), _place(path, node), self._role, path, searched, base)

    def _role(self, name: str, user: Path, searched: tuple[str, ...], base: Path) -> None:
        is_qualified = collections.AnsibleCollectionRef.is_valid_fqcr(name)
        found = (searched or is_qualified) and collections._get_collection_role_path(name, list(searched))
        # The third is for a role beside the one that needs it.
        folders = (base / "roles", *constants.DEFAULT_ROLES_PATH, user.parent.parent.parent, base, ".")
        choices = [found[1]] if found else (os.path.join(each, os.path.expanduser(name)) for each in folders)
        if (choice := next(filter(os.path.isdir, choices), None)) is None:
            raise Unreadable(f"the role {name}, which is not installed")
        if (role := Path(os.path.abspath(choice))) in self.roles:
            return
        self.roles.add(role)
        if not found:
            self.folders[role] = None
        searched = (found[2],) if found else ()
        for path in (each for each in _files_in(role / "meta") if each.stem == "main" and each.suffix in _YAML):
            meta = _fields(self._parse(path))
            searched += tuple(map(_text, _items(meta.get("collections"))))
            for node in _items(meta.get("dependencies")):
                self._follow_role(node, path, searched, base)
        for path in (*_files_in(role / "tasks"), *_files_in(role / "handlers")):
            if path.suffix in _YAML:
                self._attempt(self._task_file, path, searched, base)
        self._scan_folders(role, ("defaults", "vars", "templates"))

    def _note(self, use: Use, place: str) -> None:
        if "{" in use.name:
            self.skipped.append(f"{place}, whose {use.kind} is a template")
        elif use.name:
            self.uses.setdefault(use, place)

    def _follow(self, name: str, place: str, read: Any, *args: Any) -> None:
        if not name or "{" in name:
            self.skipped.append(f"what {place} names with a template")
        else:
            self._attempt(read, name, *args)

    def _attempt(self, read: Any, *args: Any) -> None:
        try:
            read(*args)
        except Unreadable as error:
            self.skipped.append(str(error))

    def _scan_folders(self, parent: Path, names: Iterable[str]) -> None:
        for path in (path for name in names for path in _files_in(parent / name)):
            if path not in self.files:
                self._attempt(self._scan, path)

    def _scan(self, path: Path) -> bytes:
        try:
            # Reading a pipe would never end.
            if not path.is_file():
                raise Unreadable(f"{_shown(path)} is not a file" if path.exists() else f"{_shown(path)} does not exist")
            if path.stat().st_size > _LARGEST_FILE:
                raise Unreadable(f"{_shown(path)} is over {_LARGEST_FILE >> 20} MiB")
            data = path.read_bytes()
        except OSError as error:
            raise Unreadable(f"{_shown(path)} cannot be read: {error.strerror}") from None
        if data.startswith(b"$ANSIBLE_VAULT"):
            raise Unreadable(f"{_shown(path)} is encrypted")
        self.files.add(path)
        text = data.decode(errors="replace")
        # In a template, such a line is rendered like any other.
        text = _COMMENT.sub("", text) if path.suffix in _YAML and "templates" not in path.parts else text
        for kind, pattern in _IN_TEXT.items():
            line, position = 1, 0
            for match in pattern.finditer(text):
                if (use := Use(kind, match[match.lastindex or 0])) not in self.uses:
                    line, position = line + text.count("\n", position, match.start()), match.start()
                    self.uses[use] = f"{_shown(path)}:{line}"
        return data

    def _parse(self, path: Path) -> Any:
        """Nodes, of which nothing is constructed."""
        self._parsed.add(path)
        try:
            return yaml.compose(self._scan(path), SafeLoader)
        except yaml.YAMLError as error:
            # Its own text would quote the file.
            mark = getattr(error, "problem_mark", None)
            raise Unreadable(f"{_shown(path)}{f':{mark.line + 1}' if mark else ''} is not valid YAML") from None

"""Parsing each of a play's `vars_files` once, and not for each job.

The file is still read each time. Its contents are stale when its text differs, or when anything has changed them.
"""

from typing import Any

from ansible.parsing.dataloader import DataLoader

from ansible_myelin import _native
from ansible_myelin._ansible import snapshots, warned
from ansible_myelin._ansible.speed import events
from ansible_myelin._pool import scope as scopes
from ansible_myelin._wrapping import Function, around

SEAMS = ("ansible.parsing.dataloader:DataLoader.load(data, file_name)",)

_MOST_FILES = 1024

_parsed: dict[str, tuple[Any, Any, _native.Snapshot, bool]] = {}


def _load(load: Function, loader: Any, *args: Any, **kwargs: Any) -> Any:
    text, path = kwargs.get("data"), kwargs.get("file_name")
    if events.variables_for.get() is None or args or not isinstance(text, str) or not isinstance(path, str):
        return load(loader, *args, **kwargs)
    # Tags on the text say whether its templates are trusted.
    question = (kwargs, getattr(text, "_ansible_tags_mapping", None), loader._vault.secrets)
    known = _parsed.get(path)
    if known and known[0] == question and known[2].unchanged():
        if not known[3]:
            return events.hit("vars_files", known[1], lambda: load(loader, **kwargs))
        # The controller shows a warning, such as of a duplicate key, only once. A job puts it in its result.
        if scopes.current() is None:
            return known[1]
    warnings = warned.count
    contents = load(loader, **kwargs)
    if len(_parsed) >= _MOST_FILES:
        _parsed.clear()
    _parsed[path] = question, contents, snapshots.of_variables(contents), warned.count != warnings
    return contents


def install() -> None:
    around(DataLoader, "load")(_load)

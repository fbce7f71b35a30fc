"""Parsing each of a play's `vars_files` once, and not for each job.

The file is still read each time. Its contents are stale when its text differs, or when anything has changed them.
"""

from typing import Any

from ansible.parsing.dataloader import DataLoader

from ansible_myelin import _native
from ansible_myelin._ansible.speed import events
from ansible_myelin._wrapping import Function, around

SEAMS = ("ansible.parsing.dataloader:DataLoader.load(data, file_name)",)

_MOST_FILES = 1024

_parsed: dict[str, tuple[Any, Any, _native.Snapshot]] = {}


def _load(load: Function, loader: Any, *args: Any, **kwargs: Any) -> Any:
    text, path = kwargs.get("data"), kwargs.get("file_name")
    if events.variables_for.get() is None or args or not isinstance(text, str) or not isinstance(path, str):
        return load(loader, *args, **kwargs)
    # Tags on the text say whether its templates are trusted.
    question = (kwargs, getattr(text, "_ansible_tags_mapping", None), loader._vault.secrets)
    known = _parsed.get(path)
    if known and known[0] == question and known[2].unchanged():
        events.hits["vars_files"] += 1
        return known[1]
    contents = load(loader, **kwargs)
    if len(_parsed) >= _MOST_FILES:
        _parsed.clear()
    _parsed[path] = question, contents, _native.Snapshot(contents)
    return contents


def install() -> None:
    around(DataLoader, "load")(_load)

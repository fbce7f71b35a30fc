"""Parsing each of a play's `vars_files` once, and not for each job.

The file is still read each time. Its contents are stale when its text differs, or when anything has changed them.
"""

from typing import Any

from ansible_myelin import _native
from ansible_myelin._ansible.common import events
from ansible_myelin._ansible.installation import Installation
from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._patching import Function, around
from ansible_myelin._pool import scope as scopes

_MOST_FILES = 1024


class VarsFiles(Optimisation):
    name = "vars_files"
    relies_on = ("ansible.parsing.dataloader:DataLoader.load", "ansible.parsing.utils.yaml:from_yaml")

    def __init__(self, installation: Installation) -> None:
        super().__init__(installation)
        # For each path: what was asked, the contents, their snapshot, and whether parsing gave a warning.
        self._parsed: dict[str, tuple[Any, Any, _native.Snapshot, bool]] = {}

    @around("ansible.parsing.dataloader:DataLoader.load(data, file_name)", "A file of variables is parsed once")
    def parse_once(self, load: Function, loader: Any, *args: Any, **kwargs: Any) -> Any:
        text, path = kwargs.get("data"), kwargs.get("file_name")
        if events.variables_for.get() is None or args or not isinstance(text, str) or not isinstance(path, str):
            return load(loader, *args, **kwargs)
        # Tags on the text say whether its templates are trusted.
        question = (kwargs, getattr(text, "_ansible_tags_mapping", None), loader._vault.secrets)
        known = self._parsed.get(path)
        if known and known[0] == question and known[2].unchanged():
            if not known[3]:
                return self.hit(known[1], lambda: load(loader, **kwargs))
            # The controller shows a warning, such as of a duplicate key, only once. A job puts it in its result.
            if scopes.current() is None:
                return known[1]
        warnings = self.warnings.count
        contents = load(loader, **kwargs)
        if len(self._parsed) >= _MOST_FILES:
            self._parsed.clear()
        self._parsed[path] = question, contents, self.snapshots.of_variables(contents), self.warnings.count != warnings
        return contents

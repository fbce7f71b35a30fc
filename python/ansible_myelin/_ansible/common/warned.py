"""Hearing Ansible's warnings, so that work which gave one is not skipped next time, and early work gives none.

A release with data tags puts a job's warnings in its result, so each job must give its own. The others show each
text once, and skipping a repetition there changes nothing.
"""

import contextlib
import contextvars
import sys
import traceback
from collections.abc import Iterator
from typing import Any

from ansible_myelin._ansible.compat import features
from ansible_myelin._patching import Function, Need, PatchSet, Process, around
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.reasons import Reason

_DISPLAY = "ansible.utils.display:Display."
# What a process does once for each plugin or library.
_LOADING = frozenset({"_find_and_load", "_load_module_source", "_load_config_defs", "_ensure_non_collection_wrappers"})


class Warnings(PatchSet):
    """Its targets are below the methods that look up the stack for whoever is warning."""

    name = "warnings"
    need = Need.EVERYTHING
    processes = Process.CONTROLLER | Process.WORKER

    def __init__(self) -> None:
        # How many this process has given. Another thread's only keep something out of a cache.
        self.count = 0
        self._is_muted = contextvars.ContextVar("myelin_is_muted", default=False)

    @contextlib.contextmanager
    def muted(self) -> Iterator[None]:
        token = self._is_muted.set(True)
        try:
            yield
        finally:
            self._is_muted.reset(token)

    @around(_DISPLAY + "warning", "Work that warns is not cached", features.WITHOUT_DATA_TAGS)
    @around(_DISPLAY + "_warning", "Work that warns is not cached", features.WITH_DATA_TAGS)
    @around(_DISPLAY + "_deprecated", "Work that warns is not cached", features.WITH_DATA_TAGS)
    def count_warning(self, give: Function, *args: Any, **kwargs: Any) -> None:
        self.count += 1
        if not self._is_muted.get():
            give(*args, **kwargs)

    @around(
        features.WARNING_CONTEXT + ".capture",
        "A plugin that warns as it is loaded must be loaded by each job",
        features.WITH_DATA_TAGS,
    )
    def count_warning_in_result(self, capture: Function, *args: Any, **kwargs: Any) -> None:
        scope = scopes.current()
        if scope and any(frame.f_code.co_name in _LOADING for frame, _ in traceback.walk_stack(sys._getframe())):
            scope.taint(Reason.LOADING_WARNED)
        self.count_warning(capture, *args, **kwargs)

"""Hearing Ansible's warnings, so that work which gave one is not skipped next time, and early work gives none.

A release with data tags puts a job's warnings in its result, so each job must give its own. The others show each
text once, and skipping a repetition there changes nothing.
"""

import contextlib
import contextvars
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from ansible_myelin._ansible.common import events
from ansible_myelin._ansible.compat import features
from ansible_myelin._patching import Function, Need, PatchSet, Process, around
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.reasons import Reason

_DISPLAY = "ansible.utils.display:Display."
# What a process does once for each plugin, library or host pattern.
_DONE_ONCE = frozenset(
    {
        *("_find_and_load", "_load_module_source", "_load_config_defs", "_ensure_non_collection_wrappers"),
        "_match_one_pattern",
    }
)


def _is_first_use() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name not in _DONE_ONCE:
        frame = frame.f_back
    return frame is not None


class Warnings(PatchSet):
    """Its targets are below the methods that look up the stack for whoever is warning."""

    name = "warnings"
    need = Need.EVERYTHING
    processes = Process.CONTROLLER | Process.WORKER

    def __init__(self) -> None:
        # How many warnings this process has given. Counting another thread's is safe: a value just goes uncached.
        self.count = 0
        self._is_muted = contextvars.ContextVar("myelin_is_muted", default=False)
        self._heard: contextvars.ContextVar[list[Any] | None] = contextvars.ContextVar("myelin_heard", default=None)

    @contextlib.contextmanager
    def heard(self) -> Iterator[list[Any]]:
        """Collects the warnings that this thread gives, each as upstream passes it."""
        heard: list[Any] = []
        token = self._heard.set(heard)
        try:
            yield heard
        finally:
            self._heard.reset(token)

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
        if (heard := self._heard.get()) is not None:
            heard.append(args[1] if len(args) > 1 else None)
        if features.HAS_DATA_TAGS and scopes.current() is None and _is_first_use():
            events.controller_warned_on_first_use()
        if not self._is_muted.get():
            give(*args, **kwargs)

    @around(
        features.WARNING_CONTEXT + ".capture",
        "A plugin that warns as it is loaded must be loaded by each job",
        features.WITH_DATA_TAGS,
    )
    def count_warning_in_result(self, capture: Function, *args: Any, **kwargs: Any) -> None:
        scope = scopes.current()
        if scope and _is_first_use():
            scope.taint(Reason.LOADING_WARNED)
        self.count_warning(capture, *args, **kwargs)

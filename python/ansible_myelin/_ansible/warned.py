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

from ansible.utils.display import Display

from ansible_myelin._ansible import features
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.reasons import Reason
from ansible_myelin._wrapping import Function, around

# What a process does once for each plugin or library.
_LOADING = frozenset({"_find_and_load", "_load_module_source", "_load_config_defs", "_ensure_non_collection_wrappers"})

# How many warnings this process has given. Another thread's only keep something out of a cache.
count = 0
_is_muted = contextvars.ContextVar("myelin_is_muted", default=False)


@contextlib.contextmanager
def muted() -> Iterator[None]:
    token = _is_muted.set(True)
    try:
        yield
    finally:
        _is_muted.reset(token)


def _count(give: Function, *args: Any, **kwargs: Any) -> None:
    global count
    count += 1
    if not _is_muted.get():
        give(*args, **kwargs)


def _count_in_result(capture: Function, *args: Any, **kwargs: Any) -> None:
    scope = scopes.current()
    if scope and any(frame.f_code.co_name in _LOADING for frame, _ in traceback.walk_stack(sys._getframe())):
        scope.taint(Reason.LOADING_WARNED)
    _count(capture, *args, **kwargs)


def install() -> None:
    # These are below the methods that look up the stack for whoever is warning.
    for name in features.WARNING_METHODS:
        around(Display, name)(_count)
    if context := features.warning_context():
        around(context, "capture")(_count_in_result)

"""Guessing, before a job runs on a thread, whether it will reach a plugin that is not safe there.

A job that meets such a plugin before it has done anything is simply moved. This covers the templates that are
rendered later: the conditions on a result, and everything from a loop's second item on. It errs towards a process.
"""

import functools
import os
import re
from collections.abc import Mapping
from typing import Any

from ansible.plugins import loader as loaders

from ansible_myelin._ansible import vetting

_WORD = re.compile(r"[A-Za-z_]\w*")
# A name in a collection: as a filter, as a test, or in quotes for `lookup`, `map` and their like.
_QUALIFIED = re.compile(r"""(?:\|\s*|\bis\s+(?:not\s+)?|[(,]\s*['"])([a-z_]\w*\.[a-z_]\w*\.[\w.]+)""")
_AFTER_THE_RUN = ("_changed_when", "_failed_when", "_until", "_register", "_environment")
_FOR_EACH_ITEM = ("_args", "_vars", "_delegate_to", "_module_defaults")


@functools.cache
def _local_plugins() -> frozenset[str]:
    names = {
        vetting.name_of(plugin).rpartition(".")[2]
        for loader in (loaders.filter_loader, loaders.test_loader)
        for plugin in loader.all()
        if vetting.standing_of(plugin) is not vetting.Standing.THREAD_SAFE
    }
    for path in loaders.lookup_loader.all(path_only=True):
        name = os.path.basename(path).removesuffix(".py")
        if vetting.standing(name, path) is not vetting.Standing.THREAD_SAFE:
            names.add(name)
    return frozenset(names)


@functools.lru_cache(maxsize=4096)
def _words_in(text: str) -> frozenset[str] | None:
    """None if the text may name a plugin that is not safe on a thread."""
    for name in _QUALIFIED.findall(text):
        if not name.startswith("ansible.builtin.") and vetting.SHIPPED.get(name) is not vetting.Standing.THREAD_SAFE:
            return None
    words = frozenset(_WORD.findall(text))
    return None if words & _local_plugins() else words


def may_need_a_process(task: Any, variables: dict[str, Any]) -> bool:
    state = vars(task)
    # Each value, and whether a string in it is an expression even without braces.
    pending: list[tuple[Any, bool]] = [(state.get(name), True) for name in _AFTER_THE_RUN]
    if task.loop is not None:
        pending += [(state.get(name), False) for name in _FOR_EACH_ITEM]
        pending += [(task.when, True), (vars(task.loop_control), True)]
    followed = {"vars", "hostvars", "groups", "ansible_facts"}
    while pending:
        value, is_bare = pending.pop()
        if isinstance(value, str):
            if is_bare or "{" in value:
                if (words := _words_in(value)) is None:
                    return True
                pending += [(variables[word], False) for word in words - followed if word in variables]
                followed |= words
        elif isinstance(value, dict | list):
            pending += [(item, is_bare) for item in (value.values() if isinstance(value, Mapping) else value)]
    return False

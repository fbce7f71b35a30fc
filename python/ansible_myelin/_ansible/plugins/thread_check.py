"""Telling, before a job runs on a thread, whether it could reach a plugin that is not safe there.

A job that meets such a plugin before it has done anything is simply moved. This covers the templates that are
rendered later: the conditions on a result, everything from a loop's second item on, the file of a `template` task, and
whatever may follow a lookup that has an effect. It errs towards a process.
"""

import functools
import os
import re
from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleFileNotFound
from ansible.plugins import loader as loaders

from ansible_myelin._ansible.plugins import lists
from ansible_myelin._ansible.plugins.lists import Safety
from ansible_myelin._ansible.plugins.vetting import Vetting

_WORD = re.compile(r"[A-Za-z_]\w*")
# The name of a filter or a test: after its operator, or in quotes for `map` and its like.
_APPLIED = re.compile(r"""(?:\|\s*|\bis\s+(?:not\s+)?|\bfilter\s+)([A-Za-z_][\w.]*)""")
_QUOTED = re.compile(
    r"""\b(?:map|select|reject|selectattr|rejectattr)\s*\(\s*(?:['"]([\w.]+)['"]\s*,\s*)?['"]([\w.]+)['"]"""
)
_QUALIFIED = re.compile(r"[a-z_]\w*\.[a-z_]\w*\.[\w.]+")
# A lookup's name and its first term, as far as those are written out.
_LOOKUP = re.compile(r"""\b(?:lookup|query|q)\s*\(\s*(?:['"]([\w.]+)['"]\s*(?:,\s*['"]([^'"{]+)['"]\s*(?=[,)]))?)?""")
_INCLUSION = re.compile(r"\{%[-+]?\s*(?:include|import|from|extends)\b")
# Longer texts are data, such as a command's output, and are not worth remembering.
_LONGEST_REMEMBERED = 20_000
_AFTER_THE_RUN = ("_changed_when", "_failed_when", "_until", "_register", "_environment")
_FOR_EACH_ITEM = ("_args", "_vars", "_delegate_to", "_module_defaults")


def _short(name: str) -> str:
    return name.removeprefix("ansible.builtin.").removeprefix("ansible.legacy.")


def _text_of(name: Any, task: Any) -> str | None:
    if not isinstance(name, str) or "{" in name:
        return None
    try:
        path = task._loader.path_dwim_relative_stack(task.get_search_path(), "templates", name)
        with open(path, encoding="utf-8") as file:
            text = file.read()
    except (AnsibleFileNotFound, OSError, UnicodeError):
        return None
    return None if text.startswith("$ANSIBLE_VAULT") else text


class ThreadCheck:
    """One for each worker, which is replaced when plugins change."""

    def __init__(self, vetting: Vetting) -> None:
        self._vetting = vetting
        self._read_once = functools.lru_cache(maxsize=4096)(self._read)

    @functools.cached_property
    def _safe_lookups(self) -> frozenset[str]:
        paths = {os.path.basename(path).removesuffix(".py"): path for path in loaders.lookup_loader.all(path_only=True)}
        return frozenset(name for name, path in paths.items() if self._vetting.safety(name, path) is Safety.THREAD_SAFE)

    def _is_safe_filter(self, name: str) -> bool:
        if _QUALIFIED.fullmatch(_short(name)):
            return lists.SHIPPED.get(name) is Safety.THREAD_SAFE
        return _short(name) not in self._vetting.names_in_own_files

    def _read(self, text: str) -> tuple[frozenset[str], tuple[str, ...]] | None:
        """The words in a template, and the files that it renders. None if it may reach a plugin that is not safe."""
        applied = [*_APPLIED.findall(text), *(name for pair in _QUOTED.findall(text) for name in pair if name)]
        if _INCLUSION.search(text) or not all(map(self._is_safe_filter, applied)):
            return None
        files: list[str] = []
        for name, term in _LOOKUP.findall(text):
            if _short(name) not in self._safe_lookups or (_short(name) == "template" and not term):
                return None
            files += [term] if _short(name) == "template" else ()
        return frozenset(_WORD.findall(text)), tuple(files)

    def may_need_a_process(self, task: Any, variables: dict[str, Any], *, acts_early: bool = False) -> bool:
        """`acts_early` means that it is about to have an effect before all else has been rendered."""
        state = vars(task)
        # Each value, and whether a string in it is an expression even without braces.
        pending: list[tuple[Any, bool]] = [(state.get(name), True) for name in _AFTER_THE_RUN]
        files: list[Any] = []
        if acts_early:
            pending.append((state.get("_loop"), False))
        if task.loop is not None or acts_early:
            pending += [(state.get(name), False) for name in _FOR_EACH_ITEM]
            pending += [(task.when, True), (vars(task.loop_control) if task.loop_control else None, True)]
            if _short(str(task.action)) == "template":
                files.append(task.args.get("src"))
        # The names, files and containers that have been looked into.
        followed: set[str] = {"vars", "hostvars", "groups", "ansible_facts"}
        rendered: set[str] = set()
        walked: set[int] = set()
        while pending or files:
            if not pending:
                if (text := _text_of(files.pop(), task)) is None:
                    return True
                pending.append((text, False))
            value, is_bare = pending.pop()
            if isinstance(value, str) and (is_bare or "{{" in value or "{%" in value):
                if (found := (self._read if len(value) > _LONGEST_REMEMBERED else self._read_once)(value)) is None:
                    return True
                words, names = found
                pending += [(variables[word], False) for word in words - followed if word in variables]
                files += set(names) - rendered
                followed |= words
                rendered.update(names)
            elif isinstance(value, dict | list) and id(value) not in walked:
                walked.add(id(value))
                pending += [(item, is_bare) for item in (value.values() if isinstance(value, Mapping) else value)]
        return False

"""Looking at what a job has yet to render, just before its first effect. After that it cannot be started again.

That is the conditions on its result, its template file, and all of it in a loop or after a lookup such as `pipe`.
"""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ansible
from ansible.errors import AnsibleFileNotFound
from ansible.plugins import loader as loaders

from ansible_myelin._ansible.common import clones
from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.plugins import templates
from ansible_myelin._ansible.plugins import vetting as vetting_of_plugins
from ansible_myelin._ansible.plugins.lists import Safety
from ansible_myelin._ansible.plugins.templates import Reach
from ansible_myelin._ansible.plugins.vetting import Vetting
from ansible_myelin._pool.scope import Scope

_CONDITIONS_ON_RESULT = ("changed_when", "failed_when", "until")
# The argument that an action takes for an expression.
_BARE_ARGUMENTS = {"assert": "that", "debug": "var"}
# These run the action that has the name of another module, if there is one.
_CALLING_ACTIONS = frozenset({"dnf", "gather_facts", "package", "service", "shell", "template", "yum"})
# The plugins that each item of a loop is given: the type, the keyword and the variable.
_FOR_EACH_ITEM = (
    ("connection", "connection", "ansible_connection"),
    ("become", "become_method", "ansible_become_method"),
    ("shell", "", "ansible_shell_type"),
)
_UNKNOWN = Reach(is_complete=False)


class Lookahead:
    """Caches where each plugin is, so it is replaced when plugins change."""

    def __init__(self, vetting: Vetting, controller_runs_unvetted_code: bool) -> None:
        self._vetting = vetting
        self._reach_of = functools.lru_cache(maxsize=4096)(templates.reach_of)
        self._safety = functools.cache(self._look_up)
        # An unvetted plugin that is met too late retires its worker, and misses what a callback has left since that
        # worker's fork.
        self._safety_of_unknown = Safety.UNVETTED if controller_runs_unvetted_code else Safety.NEEDS_PROCESS

    @functools.cached_property
    def _overriding_actions(self) -> Reach:
        names = (Path(path).stem for path in vetting_of_plugins.own_files(loaders.action_loader))
        built_in = Path(ansible.__file__).with_name("modules")
        return Reach(plugins={("action", name) for name in names if (built_in / f"{name}.py").exists()})

    def begins_with_unvetted_plugin(self, task: Any) -> bool:
        """Whether the first template that the task renders names an unvetted plugin, so its jobs can fork at once."""
        conditions = task.when[:1] if isinstance(task.when, list) else ()
        first = [*_sources_in(task.loop), *_sources_in(conditions, is_bare=True)] or _sources_in(task.args)
        plugins = (plugin for source in first for plugin in self._reach_of(source).plugins)
        return any(self._safety(*plugin) is Safety.UNVETTED for plugin in plugins)

    def begin(self, scope: Scope, task: Any, variables: dict[str, Any]) -> None:
        scope.before_first_effect.append(functools.partial(self._check, scope, task, variables))

    def _check(self, scope: Scope, task: Any, variables: dict[str, Any]) -> None:
        for reach in self._yet_to_render(task, variables, has_action=vetting_of_plugins.HAS_ACTION in scope.own):
            for kind, name in reach.plugins:
                vetting_of_plugins.move_for(scope, self._safety(kind, name))
            if not reach.is_complete or reach.variables & templates.ALL_VARIABLES:
                vetting_of_plugins.move_for(scope, self._safety_of_unknown)

    def _look_up(self, kind: str, name: str) -> Safety:
        """A plugin's safety, found without importing anything."""
        loader = getattr(loaders, f"{kind}_loader")
        if kind in ("filter", "test"):
            if not loader._cached_non_collection_wrappers and self._vetting.unvetted_files(loader):
                return Safety.UNVETTED
            if not loader._cached_non_collection_wrappers and vetting_of_plugins.own_files(loader):
                return Safety.TRUSTED
            return self._vetting.safety_of_jinja_name(loader, name)[1]
        short = templates.short_name(name)
        paths = (path for path in clones.shallow(loader).all(path_only=True) if Path(path).stem == short)
        return self._vetting.safety(short, next(paths, None))

    def _yet_to_render(self, task: Any, variables: dict[str, Any], *, has_action: bool) -> Iterator[Reach]:
        conditions = [getattr(task, keyword) for keyword in _CONDITIONS_ON_RESULT]
        if isinstance(task.register, dict):
            conditions += task.register.values()
        values = [variables.get("ansible_python_interpreter")]
        action = templates.short_name(str(task.action))
        if action in _CALLING_ACTIONS:
            yield self._overriding_actions
        if task.loop is not None or not has_action:
            conditions += [task.when, task.args.get(_BARE_ARGUMENTS.get(action))]
            conditions.append(getattr(task.loop_control, "break_when", None))
            values += [value for name, value in vars(task).items() if name not in ("_ds", "_name")]
            values.append(getattr(task.loop_control, "label", None))
            yield _plugins_of_item(task, variables)
            if task.loop_with:
                yield Reach(
                    plugins={("lookup", task.loop_with)}, is_complete=task.loop_with not in ("template", "vars")
                )
        files = []
        if action == "template":
            files.append(task.args.get("src"))
            if any(str(name).endswith("_string") for name in task.args):
                yield _UNKNOWN
        yield from self._follow([*_sources_in(conditions, is_bare=True), *_sources_in(values)], files, task, variables)

    def _follow(self, sources: list[str], files: list[Any], task: Any, variables: dict[str, Any]) -> Iterator[Reach]:
        """Each source, and those of the variables and files that it reaches."""
        seen_variables: set[str] = set()
        seen_files: set[str] = set()
        while sources or files:
            source = sources.pop() if sources else _read_template(files.pop(), task)
            yield (reach := _UNKNOWN if source is None else self._reach_of(source))
            sources += _sources_in([variables.get(name) for name in reach.variables - seen_variables])
            files += reach.files - seen_files
            seen_variables |= reach.variables
            seen_files |= reach.files


def _plugins_of_item(task: Any, variables: dict[str, Any]) -> Reach:
    # Another host has variables of its own.
    reach = Reach(is_complete=task.delegate_to in (None, "localhost"))
    if templates.is_template(task.action):
        # It may name any action, which is given the task, and only a fork has the rest of the play.
        reach.plugins.add(("action", task.action))
    for kind, keyword, variable in _FOR_EACH_ITEM:
        name = variables.get(variable) or getattr(task, keyword, None)
        if isinstance(name, str) and templates.is_template(name):
            reach.is_complete = False
        elif isinstance(name, str) and name != "smart":
            reach.plugins.add((kind, name))
    return reach


def _sources_in(root: Any, *, is_bare: bool = False) -> Iterator[str]:
    """The templates in a value. `is_bare` means that a string is an expression even without braces."""
    pending, seen = [root], set()
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            if templates.is_template(value):
                yield from [value] if features.is_template_source(value) else ()
            elif is_bare:
                yield "{{ " + value + " }}"
        elif isinstance(value, dict | list | tuple) and id(value) not in seen:
            seen.add(id(value))
            pending += value.values() if isinstance(value, dict) else value


def _read_template(name: Any, task: Any) -> str | None:
    if not isinstance(name, str) or templates.is_template(name):
        return None
    try:
        path = task._loader.path_dwim_relative_stack(task.get_search_path(), "templates", name)
        # Reading a pipe would use it up.
        text = Path(path).read_text(encoding="utf-8") if Path(path).is_file() else None
    except (AnsibleFileNotFound, OSError, UnicodeError):
        return None
    return None if text is None or text.startswith("$ANSIBLE_VAULT") else text

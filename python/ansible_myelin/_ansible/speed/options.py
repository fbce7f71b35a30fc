"""Resolving a plugin's option once for each worker and each set of values that it is given, and not for each job.

Beyond those values, an option depends on the command line, the environment and the file. A worker is replaced when
the environment changes, and a job that has run a plugin which might change it gets no cached value.
"""

import copy
import functools
from collections.abc import Callable
from typing import Any

from ansible import constants

from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.installation import Installation
from ansible_myelin._ansible.plugins import vetting
from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._patching import Function, Process, around, replaces
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.jobs import Lane

_CONFIG = "ansible.config.manager:ConfigManager."
_ONCE = "An option is resolved once for the values that it is given"
_LISTED = "A plugin's variables are listed once"
_MOST_ANSWERS = 64
_NOTHING: dict[str, Any] = {}


class _Answer:
    def __init__(self, value: Any, origin: Any, given: list[Any]) -> None:
        self.value: Callable[[], Any] = lambda: value
        if isinstance(value, (list, dict)):
            self.value = value.copy if type(value) in (list, dict) else functools.partial(copy.copy, value)
        self.origin = origin
        # References that keep these objects alive, since the cache's key has their ids.
        self._given = given


class _Option:
    def __init__(self, name: str, definition: dict[str, Any]) -> None:
        self.variables = [source["name"] for source in definition.get("vars") or ()]
        self.keywords = [name, *definition.get("aliases", ())]
        self.keywords += [source["name"] for source in definition.get("keyword") or ()]
        # A temporary path is made anew each time, and a default may be a template.
        kind, default = str(definition.get("type")), str(definition.get("default"))
        self.is_steady = not kind.startswith(("tmp", "temp")) and not default.startswith("{{")
        self.answers: dict[tuple[int | str, ...], _Answer] = {}

    def given(self, variables: Any, keys: Any) -> list[Any]:
        return [*map((variables or _NOTHING).get, self.variables), *map((keys or _NOTHING).get, self.keywords)]


class _Plugin:
    def __init__(self, definitions: dict[str, Any]) -> None:
        self.options = {name: _Option(name, definition) for name, definition in definitions.items()}
        self.variables = [variable for option in self.options.values() for variable in option.variables]
        self.by_variable: dict[str, list[str]] = {}
        self.by_keyword: dict[str, list[str]] = {}
        for name, option in self.options.items():
            for variable in option.variables:
                self.by_variable.setdefault(variable, []).append(name)
            for keyword in option.keywords:
                self.by_keyword.setdefault(keyword, []).append(name)
        # The options that no variable or keyword set, and so need no look at all next time.
        self.values: dict[str, Any] = dict.fromkeys(self.options)
        self.origins: dict[str, Any] = dict.fromkeys(self.options)
        self.unsettled = set(self.options)


class Options(Optimisation):
    name = "options"
    processes = Process.WORKER
    uses = ("ansible.constants:config.DEPRECATED",)
    relies_on = (
        *(_CONFIG + name for name in ("get_config_value_and_origin", "get_config_value", "_loop_entries")),
        *(_CONFIG + name for name in ("get_plugin_options", "get_plugin_options_and_origins", "template_default")),
        *(_CONFIG + name for name in ("get_plugin_vars", "get_plugin_options_from_var")),
    )

    def __init__(self, installation: Installation) -> None:
        super().__init__(installation)
        self._plugins: dict[tuple[Any, Any], _Plugin] = {}

    def _plugin(self, manager: Any, plugin_type: Any, name: Any) -> _Plugin | None:
        scope = scopes.current()
        # A fork has no later job to gain from the cache.
        is_kept = scope is not None and scope.lane is not Lane.FORK
        if not is_kept or vetting.has_used_third_party(scope) or manager is not constants.config:
            return None
        plugin = self._plugins.get((plugin_type, name))
        if plugin is None and (definitions := manager.get_configuration_definitions(plugin_type, name)):
            plugin = self._plugins[plugin_type, name] = _Plugin(definitions)
        return plugin

    @around(
        _CONFIG + "get_config_value_and_origin(config, cfile, plugin_type, plugin_name, keys, variables, direct)", _ONCE
    )
    def resolve_once(
        self,
        resolve: Function,
        manager: Any,
        config: str,
        cfile: Any = None,
        plugin_type: Any = None,
        plugin_name: Any = None,
        keys: Any = None,
        variables: Any = None,
        direct: Any = None,
        **later: Any,
    ) -> Any:
        arguments = (manager, config, cfile, plugin_type, plugin_name, keys, variables, direct)
        plugin = None if cfile or any(later.values()) else self._plugin(manager, plugin_type, plugin_name)
        option = plugin.options.get(config) if plugin else None
        # Reading a value from a lazy mapping renders it, which must happen only as often as upstream does it.
        if option is None or not option.is_steady or (variables is not None and type(variables) is not dict):
            return resolve(*arguments, **later)

        if direct:
            # Each shell plugin sets its list of temporary folders again, from new strings.
            value = direct.get(config)
            if type(value) is not list or any(type(each) is not str for each in value):
                return resolve(*arguments, **later)
            given: list[Any] = []
            question: tuple[int | str, ...] = ("direct", *value)
        else:
            given = option.given(variables, keys)
            question = tuple(map(id, given))
        answer = option.answers.get(question)
        if answer is None:
            deprecations = len(manager.DEPRECATED)
            value, origin = resolve(*arguments, **later)
            answer = _Answer(copy.copy(value) if direct else value, origin, given)
            option.is_steady = len(manager.DEPRECATED) == deprecations
            if len(option.answers) > _MOST_ANSWERS:
                option.answers.clear()
            if all(each is None or isinstance(each, (str, int)) for each in given):
                option.answers[question] = answer
            return answer.value(), answer.origin
        return self.hit((answer.value(), answer.origin), lambda: resolve(*arguments, **later))

    @around(
        f"{_CONFIG}{features.ALL_OPTIONS}(plugin_type, name, keys, variables, direct)",
        "Only options that are given are resolved again",
    )
    def resolve_in_bulk(
        self,
        resolve_all: Function,
        manager: Any,
        plugin_type: Any,
        name: Any,
        keys: Any = None,
        variables: Any = None,
        direct: Any = None,
    ) -> Any:
        plugin = None if direct or type(variables) is not dict else self._plugin(manager, plugin_type, name)
        if plugin is None:
            return resolve_all(manager, plugin_type, name, keys, variables, direct)
        with_origins = resolve_all.__name__.endswith("origins")
        given = {
            option for variable in plugin.by_variable.keys() & variables for option in plugin.by_variable[variable]
        }
        if keys:
            given.update(option for key in plugin.by_keyword.keys() & keys for option in plugin.by_keyword[key])
        needed = given | plugin.unsettled
        values, origins = plugin.values.copy(), plugin.origins.copy()
        for option in filter(needed.__contains__, plugin.options):
            known = plugin.options[option]
            if known.is_steady and (answer := known.answers.get(tuple(map(id, known.given(variables, keys))))):
                value, origin = answer.value(), answer.origin
            elif with_origins:
                value, origin = manager.get_config_value_and_origin(option, None, plugin_type, name, keys, variables)
            else:
                # Unlike the other method, `get_config_value` names the option in its errors.
                value, origin = manager.get_config_value(option, None, plugin_type, name, keys, variables), None
            values[option], origins[option] = value, origin
            if option not in given and known.is_steady and not isinstance(value, (list, dict)):
                plugin.values[option], plugin.origins[option] = value, origin
                plugin.unsettled.discard(option)
        answers = (values, origins) if with_origins else values
        if len(needed) == len(plugin.options):
            return answers
        # Those that are never cached have been resolved just now, and asking again could repeat a deprecation.
        if not all(plugin.options[option].is_steady for option in needed):
            return answers
        return self.hit(answers, resolve_all, manager, plugin_type, name, keys, variables, direct)

    @around(_CONFIG + "get_plugin_vars(plugin_type, name)", _LISTED)
    def list_variables(self, look_up: Function, manager: Any, plugin_type: Any, name: Any) -> Any:
        plugin = self._plugin(manager, plugin_type, name)
        return plugin.variables.copy() if plugin else look_up(manager, plugin_type, name)

    @around(_CONFIG + "get_plugin_options_from_var(plugin_type, name, variable)", _LISTED)
    def list_options_set_by(self, look_up: Function, manager: Any, plugin_type: Any, name: Any, variable: str) -> Any:
        plugin = self._plugin(manager, plugin_type, name)
        return list(plugin.by_variable.get(variable, ())) if plugin else look_up(manager, plugin_type, name, variable)

    @replaces("ansible.utils.shlex:shlex_split", "Mitogen would split a connection's arguments for each job")
    def splitting_once(self, split: Function) -> Function:
        words_of = functools.lru_cache(_MOST_ANSWERS)(split)
        return lambda text, *args, **kwargs: (
            list(words_of(text)) if isinstance(text, str) and not (args or kwargs) else split(text, *args, **kwargs)
        )

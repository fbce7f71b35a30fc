"""Resolving an option that no variable or keyword sets once for each worker, and not for each job.

Its value then comes from the command line, the environment, the file or the default. A worker is replaced when
the environment changes, and a job that has run a plugin which might change it gets no cached value.
"""

import copy
from typing import Any

from ansible import constants
from ansible.config.manager import ConfigManager

from ansible_myelin._ansible import vetting
from ansible_myelin._ansible.speed import events
from ansible_myelin._pool import scope as scopes
from ansible_myelin._wrapping import Function, around

SEAMS = (
    "ansible.config.manager:ConfigManager.get_config_value_and_origin"
    "(config, cfile, plugin_type, plugin_name, keys, variables, direct)",
    "ansible.constants:config.DEPRECATED",
)


class _Option:
    def __init__(self, name: str, definition: dict[str, Any]) -> None:
        self.variables = [source["name"] for source in definition.get("vars") or ()]
        self.keywords = [name, *definition.get("aliases", ())]
        self.keywords += [source["name"] for source in definition.get("keyword") or ()]
        # A temporary path is made anew each time, and a default may be a template.
        kind, default = str(definition.get("type")), str(definition.get("default"))
        self.is_steady = not kind.startswith(("tmp", "temp")) and not default.startswith("{{")
        self.answer: tuple[Any, Any] | None = None

    def is_set_by(self, keys: Any, variables: Any) -> bool:
        if variables:
            for name in self.variables:
                if name in variables:
                    return True
        if keys:
            for name in self.keywords:
                if keys.get(name) is not None:
                    return True
        return False


_options: dict[tuple[Any, Any, str], _Option] = {}


def _resolve(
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
    scope = scopes.current()
    option = None
    if (
        scope
        and not (vetting.has_guests(scope) or direct or cfile or any(later.values()))
        and manager is constants.config
    ):
        option = _options.get((plugin_type, plugin_name, config))
        if option is None and (
            definition := manager.get_configuration_definitions(plugin_type, plugin_name).get(config)
        ):
            option = _options[plugin_type, plugin_name, config] = _Option(config, definition)
    if option is None or not option.is_steady or option.is_set_by(keys, variables):
        return resolve(manager, config, cfile, plugin_type, plugin_name, keys, variables, direct, **later)

    if option.answer is None:
        deprecations = len(manager.DEPRECATED)
        answer = resolve(manager, config, cfile, plugin_type, plugin_name, keys, variables, direct, **later)
        if len(manager.DEPRECATED) != deprecations:
            option.is_steady = False
            return answer
        option.answer = answer
    events.hits["options"] += 1
    value, origin = option.answer
    return copy.copy(value) if isinstance(value, list | dict) else value, origin


def install() -> None:
    around(ConfigManager, "get_config_value_and_origin")(_resolve)

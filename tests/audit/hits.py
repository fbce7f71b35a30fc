"""Asking upstream at each hit of each cache."""

import contextvars
import inspect
import itertools
from collections.abc import Callable
from typing import Any

from ansible import constants
from ansible.playbook.base import FieldAttributeBase
from ansible.plugins.loader import PluginLoadContext, get_with_context_result, vars_loader

from ansible_myelin._ansible.compat import features
from ansible_myelin._patching import Function, Need, PatchSet, Process, around

from . import effects, findings, pictures

_MOST_FOR_A_HIT = 3
# Of a plugin's search: upstream's own second one tries fewer folders, and the full name is worked out when it is read.
_INCIDENTAL = frozenset({"load_attempts", "_resolved_fqcn"})
# Set while the audit asks upstream, which no cache may then answer for.
is_bypassed = contextvars.ContextVar("myelin_is_bypassed", default=False)


def _untagged(value: Any) -> Any:
    return list(map(pictures.plain, value)) if type(value) is list else pictures.plain(value)


def _picture(value: object) -> pictures.Picture:
    camera = pictures.Camera()
    if isinstance(value, get_with_context_result):
        return pictures.of_parts({"object": camera(value.object), "context": _picture(value.plugin_load_context)})
    if isinstance(value, PluginLoadContext):
        # A name's tags are read only for a warning or an error.
        state = {name: _untagged(each) for name, each in vars(value).items() if name not in _INCIDENTAL}
        return camera.attributes(state)
    return camera.attributes(vars(value)) if isinstance(value, FieldAttributeBase) else camera(value)


def verify(name: str, cached: object, ask_upstream: Callable[[], object], *, with_warnings: bool = True) -> None:
    """`cached` may be an exception that an optimisation has raised."""
    if is_bypassed.get():
        return
    # The configuration keeps its deprecations for someone else to show.
    deprecations = constants.config.DEPRECATED
    count = len(deprecations)
    token = is_bypassed.set(True)
    try:
        with effects.warnings_withheld() as warnings, effects.noted():
            fresh = ask_upstream()
    except RecursionError:
        # A template that calls itself, which the audit's own frames have brought to the limit.
        return
    except Exception as error:
        if type(error) is not type(cached):
            findings.report("cache hit", f"{name} skipped {findings.origin(error)}")
        elif str(error) != str(cached):
            findings.report("cache hit", f"{name} changed the text of {findings.origin(error)}")
        return
    finally:
        is_bypassed.reset(token)
    if len(deprecations) > count:
        del deprecations[count:]
        warnings.append("ansible.config.manager")
    for place in warnings if with_warnings else ():
        findings.report("cache hit", f"{name} skipped a warning from {place}")
    if fresh is not cached:
        for difference in itertools.islice(
            pictures.differences(_picture(fresh), _picture(cached), name), _MOST_FOR_A_HIT
        ):
            findings.report("cache hit", difference)


class Hits(PatchSet):
    name = "audit_hits"
    need = Need.EVERYTHING
    processes = Process.CONTROLLER | Process.WORKER

    @around("ansible_myelin._ansible.speed.base:Optimisation.hit", "The audit compares each hit with upstream")
    def verify_hit(self, hit: Function, optimisation: Any, value: Any, ask_upstream: Function, *args: Any) -> Any:
        if is_bypassed.get():
            return ask_upstream(*args)
        verify(optimisation.name, value, lambda: ask_upstream(*args))
        return hit(optimisation, value, ask_upstream, *args)

    @around("ansible_myelin._ansible.speed.layers:Layers.make", "The audit compares merged variables with upstream's")
    def verify_layers(
        self, make: Function, layers: Any, get_vars: Function, manager: Any, args: Any, arguments: Any
    ) -> Any:
        if is_bypassed.get():
            return get_vars(manager, *args, **arguments)
        variables = make(layers, get_vars, manager, args, arguments)
        # Asking again must run nothing of the project's.
        is_repeatable = set(vars_loader._plugin_instance_cache) <= {"ansible.builtin.host_group_vars"}
        if is_repeatable and not args and not getattr(arguments.get("play"), "vars_files", None):
            with effects.warnings_withheld():
                verify("layers", variables, lambda: get_vars(manager, *args, **arguments), with_warnings=False)
        return variables

    @around("ansible.config.manager:ConfigManager." + features.ALL_OPTIONS, "The audit compares errors")
    def verify_error(self, resolve: Function, *args: Any, **kwargs: Any) -> Any:
        """Options are resolved by a shorter way even when none is cached, and an error is not a hit."""
        try:
            return resolve(*args, **kwargs)
        except Exception as error:
            # Asking again would render lazy variables again.
            if type(kwargs.get("variables")) is dict:
                verify("options", error, lambda: inspect.unwrap(resolve)(*args, **kwargs))
            raise

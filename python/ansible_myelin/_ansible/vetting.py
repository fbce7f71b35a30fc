"""Noticing each plugin as it is loaded, and deciding whether a worker can be reused after it."""

import enum
import fnmatch
import functools
import os
import random
import sys
from collections.abc import Callable
from typing import Any

import ansible
from ansible.plugins import loader as loaders
from ansible.plugins.action import ActionBase

from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.jobs import Lane
from ansible_myelin._pool.reasons import Reason
from ansible_myelin._wrapping import Function, around


class Standing(enum.Enum):
    THREAD_SAFE = enum.auto()
    # Leaves nothing behind, but may not expect company in its process.
    TRUSTED = enum.auto()
    UNVETTED = enum.auto()


_BUILT_IN = os.path.dirname(ansible.__file__) + os.sep
# Built in, but they keep sessions or credentials in globals and the environment.
_STATEFUL = frozenset({"winrm", "psrp", "paramiko_ssh"})

_IP_FILTERS = (
    "cidr_merge hwaddr ip4_hex ipaddr ipcut ipmath ipsubnet ipv4 ipv6 ipv6form ipwrap macaddr network_in_network "
    "network_in_usable next_nth_usable nthhost previous_nth_usable reduce_on_network slaac usable_range"
)
# Read, as of the `ansible` package 15.0, and found to keep nothing that changes a later call's result.
SHIPPED = {
    **{f"ansible.utils.{name}": Standing.THREAD_SAFE for name in _IP_FILTERS.split()},
    "community.general.json_query": Standing.THREAD_SAFE,
    "ansible.posix.synchronize": Standing.TRUSTED,
}

# Plugin types whose code never runs in a job, or is only text.
_INERT = frozenset({"callback", "doc_fragments", "inventory", "strategy"})
_TEMPLATE_TYPES = frozenset({"filter", "test", "lookup"})
# Built-in plugins that a job can use and then start again elsewhere. `template` acts only through `copy`.
_HARMLESS_ACTIONS = frozenset({"assert", "debug", "fail", "set_fact", "template", "include_vars", "set_stats"})
_LOOKUPS_WITH_EFFECTS = frozenset({"lines", "password", "pipe", "url"})

_GUESTS = "guest plugins"
_TEMPLATING_GUESTS = "guest plugins that can reach the template engine"

_trusted: tuple[str, ...] = ()
# Told of each plugin that is not thread-safe, when the controller itself loads one: its type and its standing.
on_controller_load: Callable[[str, Standing], None] = lambda kind, standing: None  # noqa: E731


@functools.cache
def _is_mitogens(path: str) -> bool:
    package = sys.modules.get("ansible_mitogen")
    folder = os.path.dirname(os.path.realpath(package.__file__)) if package and package.__file__ else None
    return folder is not None and os.path.realpath(path).startswith(folder + os.sep)


@functools.cache
def standing(name: str, path: str | None) -> Standing:
    short = name.rpartition(".")[2]
    if path and ((path.startswith(_BUILT_IN) and short not in _STATEFUL) or _is_mitogens(path)):
        return Standing.THREAD_SAFE
    if name in SHIPPED:
        return SHIPPED[name]
    if any(fnmatch.fnmatchcase(form, pattern) for pattern in _trusted for form in (name, short)):
        return Standing.TRUSTED
    return Standing.UNVETTED


def name_of(plugin: Any) -> str:
    return str(plugin.ansible_name).removeprefix("ansible.legacy.")


def standing_of(plugin: Any) -> Standing:
    return standing(name_of(plugin), plugin._original_path)


def _only_transforms_values(kind: str, plugin: Any, found: Standing) -> bool:
    """Jinja hands its context or its environment only to a function that asks."""
    return kind in ("filter", "test") and (
        found is Standing.TRUSTED or not hasattr(plugin.j2_function, "jinja_pass_arg")
    )


def note(kind: str, plugin: Any) -> None:
    """`plugin` is about to be used."""
    found = standing_of(plugin)
    scope = scopes.current()
    if scope is None:
        if found is not Standing.THREAD_SAFE:
            on_controller_load(kind, found)
        return
    if found is not Standing.THREAD_SAFE:
        if scope.lane is Lane.THREAD:
            scope.hand_back(Lane.PERSISTENT if found is Standing.TRUSTED else Lane.FORK, Reason.UNVETTED_PLUGIN)
        if not has_guests(scope):
            scope.own[_GUESTS] = True
            # A fork reseeds the generator, so a plugin that seeds it expects nobody to notice.
            scope.at_end.append(random.seed)
        if not _only_transforms_values(kind, plugin, found):
            scope.own[_TEMPLATING_GUESTS] = True
        if found is Standing.UNVETTED:
            scope.unvetted.add(f"{kind}:{name_of(plugin)}")
            scope.taint(Reason.UNVETTED_PLUGIN)
    if kind == "lookup" and name_of(plugin).rpartition(".")[2] in _LOOKUPS_WITH_EFFECTS:
        scope.note_effect()
        scope.waited = True


def has_guests(scope: scopes.Scope | None) -> bool:
    """Whether the job has used a plugin that is neither built in nor on the shipped list."""
    return scope is not None and _GUESTS in scope.own


def may_have_adjusted_templating(scope: scopes.Scope | None) -> bool:
    return scope is not None and _TEMPLATING_GUESTS in scope.own


def is_used_by_templates(kind: str) -> bool:
    return kind in _TEMPLATE_TYPES


def install(trusted: tuple[str, ...]) -> None:
    global _trusted
    _trusted = trusted
    kinds: dict[str, str] = {}

    @around(loaders.PluginLoader, "_update_object")
    def _(update: Function, loader: Any, *args: Any, **kwargs: Any) -> None:
        update(loader, *args, **kwargs)
        kind = kinds.get(loader.subdir) or kinds.setdefault(loader.subdir, loader.type)
        # Looking for one filter loads the files of all, so those count only when they are asked for by name.
        if kind not in _INERT and not isinstance(loader, loaders.Jinja2Loader):
            note(kind, args[0] if args else kwargs["obj"])

    @around(loaders.Jinja2Loader, "get_with_context")
    def _(get: Function, loader: Any, *args: Any, **kwargs: Any) -> Any:
        found = get(loader, *args, **kwargs)
        if found.object is not None:
            note("filter" if loader is loaders.filter_loader else "test", found.object)
        return found

    @around(ActionBase, "__init__")
    def _(initialise: Function, action: Any, *args: Any, **kwargs: Any) -> None:
        initialise(action, *args, **kwargs)
        scope = scopes.current()
        if scope and str(action._task.action).rpartition(".")[2] not in _HARMLESS_ACTIONS:
            scope.note_effect()
            scope.waited |= getattr(action, "_requires_connection", True)

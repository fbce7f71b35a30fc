"""Finding each plugin by name once.

A search that redirects, warns or fails with an error is always repeated, since it prints something. Stale when
plugins change. A worker is replaced then; the controller, which is not, forgets at each new task.
"""

import glob
from typing import Any

from ansible.plugins import loader as loaders
from ansible.utils.collection_loader._collection_finder import _get_collection_metadata
from ansible.utils.display import Display

from ansible_myelin._ansible import vetting, warned
from ansible_myelin._ansible.plugin_lists import Standing
from ansible_myelin._ansible.speed import events
from ansible_myelin._pool import scope as scopes
from ansible_myelin._wrapping import Function, around

SEAMS = (
    "ansible.plugins.loader:PluginLoader.find_plugin_with_context(name, collection_list)",
    "ansible.plugins.loader:PluginLoadContext.redirect",
    "ansible.plugins.loader:PluginLoader._load_config_defs(name, module, path)",
    "ansible.plugins.loader:glob.glob",
)

_display = Display()
_found: dict[tuple[Any, ...], Any] = {}


def _is_quiet(context: Any) -> bool:
    names = {name.removeprefix("ansible.legacy.").removeprefix("ansible.builtin.") for name in context.redirect_list}
    return len(names) == 1 and not (context.deprecated or context.error_list or context.import_error_list)


def _find(find: Function, loader: Any, name: Any, *args: Any, collection_list: Any = None, **kwargs: Any) -> Any:
    if len(args) == 4:
        *args, collection_list = args  # type: ignore[assignment]
    key = (loader.subdir, name, tuple(collection_list or ()), *args, *kwargs.items())
    if isinstance(name, str) and key in _found:
        return events.hit(
            "plugin_lookup", _found[key], lambda: find(loader, name, *args, collection_list=collection_list, **kwargs)
        )
    warnings = warned.count
    context = find(loader, name, *args, collection_list=collection_list, **kwargs)
    # A job may itself write the plugin that it failed to find, and then look again.
    if warned.count == warnings and _is_quiet(context) and (context.resolved or loader is loaders.action_loader):
        _found[key] = context
    return context


def _is_deprecated(kind: str, name: str) -> bool:
    collection, _, short = name.removeprefix("ansible.legacy.").rpartition(".")
    routing = _get_collection_metadata(collection or "ansible.builtin").get("plugin_routing", {})
    return "deprecation" in routing.get(kind, {}).get(short, {})


def _find_for_jinja(find: Function, loader: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    """One of Jinja's own filters is found only after a search through every file of Ansible's."""
    key = (loader.subdir, name)
    if key in _found and not args and not kwargs:
        return events.hit("plugin_lookup", _found[key], lambda: find(loader, name))
    warnings = warned.count
    result = find(loader, name, *args, **kwargs)
    plugin = result.object
    if plugin is None:
        is_lasting = "." not in name and not _is_deprecated(loader.type, name)
    else:
        is_lasting = vetting.standing_of(plugin) is Standing.THREAD_SAFE and not any(
            _is_deprecated(loader.type, each) for each in (name, vetting.name_of(plugin))
        )
    # Redirects are printed at -vvv.
    if (
        is_lasting
        and warned.count == warnings
        and max(_display.verbosity, getattr(_display, "log_verbosity", 0)) < 3
        and not args
        and not kwargs
    ):
        _found[key] = result
    return result


def _load_options(load: Function, loader: Any, name: str, module: Any, path: str) -> None:
    """A plugin that has no options gets its documentation parsed at every use."""
    if (loader.subdir, name, path) not in _found:
        load(loader, name, module, path)
        _found[loader.subdir, name, path] = None


class _Listings:
    """Stands in for `glob`. Cleaning a host's facts lists every folder of connection plugins."""

    def __getattr__(self, name: str) -> Any:
        return getattr(glob, name)

    def glob(self, pattern: str) -> list[str]:
        if events.variables_for.get() is None and scopes.current() is None:
            return glob.glob(pattern)
        if ("glob", pattern) not in _found:
            _found["glob", pattern] = glob.glob(pattern)
            return list(_found["glob", pattern])
        return events.hit("plugin_lookup", list(_found["glob", pattern]), lambda: glob.glob(pattern))


def install() -> None:
    events.plugins_changed.append(_found.clear)
    events.next_task.append(_found.clear)
    events.play_changed.append(lambda strategy: _found.clear())
    around(loaders.PluginLoader, "find_plugin_with_context")(_find)
    around(loaders.Jinja2Loader, "get_with_context")(_find_for_jinja)
    around(loaders.PluginLoader, "_load_config_defs")(_load_options)
    loaders.glob = _Listings()

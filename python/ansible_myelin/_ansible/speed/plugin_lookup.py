"""Finding each plugin by name once.

A search that redirects, warns or fails with an error is always repeated, since it prints something. Stale when
plugins change. A worker is replaced then; the controller, which is not, forgets at each new task.
"""

import glob
from typing import Any

from ansible.plugins import loader as loaders
from ansible.utils.collection_loader._collection_finder import _get_collection_metadata
from ansible.utils.display import Display
from jinja2.filters import FILTERS
from jinja2.tests import TESTS

from ansible_myelin._ansible.common import events
from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.installation import Installation
from ansible_myelin._ansible.plugins import vetting
from ansible_myelin._ansible.plugins.lists import Safety
from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._patching import Function, around, listens_to, replaces
from ansible_myelin._pool import scope as scopes

_display = Display()
_LOADER = "ansible.plugins.loader:"


def _is_quiet(context: Any) -> bool:
    names = {name.removeprefix("ansible.legacy.").removeprefix("ansible.builtin.") for name in context.redirect_list}
    return len(names) == 1 and not (context.deprecated or context.error_list or context.import_error_list)


def _is_deprecated(kind: str, name: str) -> bool:
    collection, _, short = name.removeprefix("ansible.legacy.").rpartition(".")
    routing = _get_collection_metadata(collection or "ansible.builtin").get("plugin_routing", {})
    return "deprecation" in routing.get(kind, {}).get(short, {})


def _is_only_jinjas(loader: Any, name: str) -> bool:
    """If so, upstream goes on to search Ansible's own files, all of whose names it has listed by then."""
    kind = loader.type
    return (
        name in (FILTERS if kind == "filter" else TESTS)
        and name.isidentifier()
        and bool(loader._cached_non_collection_wrappers)
        and name not in loader._cached_non_collection_wrappers
        and name not in loaders._PLUGIN_FILTERS[loader.package]
        and name not in _get_collection_metadata("ansible.builtin").get("plugin_routing", {}).get(kind, {})
    )


def _not_found(loader: Any) -> Any:
    arguments = (loader.type, loader.package) if features.HAS_DATA_TAGS else ()
    return loaders.get_with_context_result(None, loaders.PluginLoadContext(*arguments))


class _Listings:
    """Stands in for `glob`."""

    def __init__(self, list_once: Function) -> None:
        self.glob = list_once

    def __getattr__(self, name: str) -> Any:
        return getattr(glob, name)


class PluginLookup(Optimisation):
    name = "plugin_lookup"
    uses = (_LOADER + "PluginLoadContext.redirect", _LOADER + "glob.glob")
    relies_on = (
        *(f"{_LOADER}PluginLoader.{name}" for name in ("find_plugin_with_context", "_resolve_plugin_step")),
        *(f"{_LOADER}PluginLoader.{name}" for name in ("_find_fq_plugin", "_find_plugin_legacy", "_load_config_defs")),
        _LOADER + "Jinja2Loader.get_with_context",
    )

    def __init__(self, installation: Installation) -> None:
        super().__init__(installation)
        self._found: dict[tuple[Any, ...], Any] = {}

    @listens_to(events.plugins_changed)
    @listens_to(events.next_task)
    @listens_to(events.play_changed)
    def forget(self, *_: Any) -> None:
        self._found.clear()

    @around(_LOADER + "PluginLoader.find_plugin_with_context(name, collection_list)", "A plugin is found once")
    def find_once(
        self, find: Function, loader: Any, name: Any, *args: Any, collection_list: Any = None, **kwargs: Any
    ) -> Any:
        if len(args) == 4:
            *args, collection_list = args  # type: ignore[assignment]
        key = (loader.subdir, name, tuple(collection_list or ()), *args, *kwargs.items())
        if isinstance(name, str) and key in self._found:
            return self.hit(
                self._found[key], lambda: find(loader, name, *args, collection_list=collection_list, **kwargs)
            )
        warnings = self.warnings.count
        context = find(loader, name, *args, collection_list=collection_list, **kwargs)
        # A job may itself write the plugin that it failed to find, and then look again.
        if (
            self.warnings.count == warnings
            and _is_quiet(context)
            and (context.resolved or loader is loaders.action_loader)
        ):
            self._found[key] = context
        return context

    @around(_LOADER + "Jinja2Loader.get_with_context(name)", "A filter or a test is found once")
    def find_once_for_jinja(self, find: Function, loader: Any, name: str, *args: Any, **kwargs: Any) -> Any:
        """One of Jinja's own filters is found only after a search through every file of Ansible's."""
        key = (loader.subdir, name)
        if key in self._found and not args and not kwargs:
            return self.hit(self._found[key], find, loader, name)
        if not args and not kwargs and _is_only_jinjas(loader, name):
            return self.hit(_not_found(loader), find, loader, name)
        warnings = self.warnings.count
        result = find(loader, name, *args, **kwargs)
        plugin = result.object
        if plugin is None:
            is_lasting = "." not in name and not _is_deprecated(loader.type, name)
        else:
            is_lasting = (
                scopes.current() is not None or self.vetting.safety_of(plugin) is Safety.THREAD_SAFE
            ) and not any(_is_deprecated(loader.type, each) for each in (name, vetting.name_of(plugin)))
        # Redirects are printed at -vvv.
        if (
            is_lasting
            and self.warnings.count == warnings
            and max(_display.verbosity, getattr(_display, "log_verbosity", 0)) < 3
            and not args
            and not kwargs
        ):
            self._found[key] = result
        return result

    @around(
        _LOADER + "PluginLoader._load_config_defs(name, module, path)",
        "A plugin with no options would have its documentation parsed at every use",
    )
    def load_options_once(self, load: Function, loader: Any, name: str, module: Any, path: str) -> None:
        if (loader.subdir, name, path) not in self._found:
            load(loader, name, module, path)
            self._found[loader.subdir, name, path] = None

    @replaces(_LOADER + "glob", "Cleaning a host's facts would list every folder of connection plugins")
    def remembered_listings(self, _: object) -> _Listings:
        return _Listings(self._list_once)

    def _list_once(self, pattern: str) -> list[str]:
        if events.variables_for.get() is None and scopes.current() is None:
            return glob.glob(pattern)
        if (known := self._found.get(("glob", pattern))) is not None:
            return self.hit(list(known), glob.glob, pattern)
        listing = self._found["glob", pattern] = glob.glob(pattern)
        return list(listing)

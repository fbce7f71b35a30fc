"""The controller's side of the journal: it turns changes into deltas, or starts a new generation."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from ansible import constants
from ansible.plugins.loader import vars_loader

from ansible_myelin._ansible.common import events
from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.controller import other_patches
from ansible_myelin._ansible.controller.generation import Generation
from ansible_myelin._ansible.controller.objects import UnpicklableError, host_named
from ansible_myelin._ansible.controller.variables import VariableRecorder, VariableSources
from ansible_myelin._ansible.installation import Installation
from ansible_myelin._ansible.plugins.lists import Safety
from ansible_myelin._ansible.plugins.vetting import name_of
from ansible_myelin._ansible.protocol import updates
from ansible_myelin._pool.jobs import Verdict
from ansible_myelin._pool.journal import Journal
from ansible_myelin._pool.reasons import Reason

# What a worker needs to follow one inventory edit, which looks at every host.
_EFFORT_PER_HOST = 4e-6
_MOST_SHORT_GENERATIONS = 3


def _vars_plugins() -> Iterator[tuple[str, str]]:
    """The name and file of each one in use. Asking the loader for the plugin would load it once more than in stock."""
    for name, (_, known) in list(vars_loader._plugin_instance_cache.items()):
        found = known if known.resolved else vars_loader.find_plugin_with_context(name)
        if found.resolved:
            yield name.removeprefix("ansible.legacy."), found.plugin_resolved_path


def _reason_for(error: Exception) -> Reason:
    return Reason.UNPICKLABLE if isinstance(error, UnpicklableError) else Reason.NO_JOURNAL


def _essentials(method: str, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """Some releases pass an item's whole result, which every worker would have to load."""
    if len(args) != 2 or not isinstance(args[1], dict):
        return args
    keys = ("refresh", "add_group", "parent_groups") if method == "add_dynamic_group" else ("refresh",)
    return args[0], {key: args[1][key] for key in keys if key in args[1]}


class Publisher:
    def __init__(
        self, manager: Any, inventory: Any, loader: Any, installation: Installation, recorder: VariableRecorder
    ) -> None:
        self._vetting, self._snapshots, self._recorder = installation.vetting, installation.snapshots, recorder
        self._manager, self._inventory, self._loader = manager, inventory, loader
        self._vetting.watching.follow(manager)
        self._generation: Generation | None = None
        # Tasks whose jobs cannot be described, or cost a generation each.
        self._forked_tasks: dict[str, Reason] = {}
        self._short_generations = 0
        self._with_plugin_vars = False
        # Plugins that every job's variables go through.
        self.unvetted: list[str] = []
        # Modules whose patches run in jobs, and may read what has changed in the controller since a worker's fork.
        self._patching_tools: list[str] = []

    @property
    def journal(self) -> Journal:
        assert self._generation is not None
        return self._generation.journal

    def invalidate(self, reason: Reason | None) -> None:
        if self._generation:
            self._generation.close(reason)
            self._generation = None

    def close(self) -> None:
        self.invalidate(None)
        self._recorder.recent.clear()

    def share_cache_entry(self, key: bytes, value: bytes) -> None:
        """Pass on what one worker worked out: to the others, and through this process to later ones."""
        if self._generation and key not in self._generation.cache_entries:
            self._generation.cache_entries.add(key)
            events.cache_entry(key, value)
            with contextlib.suppress(OSError):
                self.journal.entries.append((updates.CACHE_ENTRY, key, self.journal.store(value)))

    def note_job_ended(self, verdict: Verdict, started: float, *, may_have_written: bool) -> None:
        if generation := self._generation:
            generation.disk_may_have_changed |= may_have_written or bool(verdict.files)
            if verdict.files and not verdict.retire:
                generation.inheritance.files.add(verdict.files, read_since=started)

    def note_retirement(self, verdict: Verdict) -> None:
        """Later workers hand such jobs back, since a fork costs less than a worker."""
        if verdict.tainted and verdict.unvetted:
            self._vetting.watching.suspect(verdict.unvetted)

    def note_host(self, store: str, host_name: str, names: Iterable[str]) -> None:
        if self._generation:
            self._generation.changed_hosts.setdefault((store, host_name), {}).update(dict.fromkeys(names))

    @contextlib.contextmanager
    def editing_inventory(self, inventory: Any, method: str, args: Any, kwargs: Any) -> Iterator[None]:
        generation, place = self._generation, None
        if generation and inventory is self._inventory and generation.inheritance.marks_hold():
            with contextlib.suppress(UnpicklableError, OSError):
                # Before the call, which writes into its arguments.
                place = generation.journal.store(generation.writer.dumps((_essentials(method, args), kwargs)))
        try:
            yield
        except BaseException:
            place = None
            raise
        finally:
            if generation is None or place is None:
                self.invalidate(Reason.INVENTORY_CHANGED)
            else:
                generation.journal.entries.append((updates.INVENTORY, method, place))
                generation.journal.effort += _EFFORT_PER_HOST * len(inventory.hosts)
                generation.journal.disruptions += 1
                added = args[0].get("host_name") if isinstance(args[0], dict) else getattr(args[0], "host_name", None)
                generation.inheritance.accept_inventory_edit(added)
                for sources in self._recorder.recent:
                    # Another job's edit, which could as well have come a moment sooner.
                    sources.note_inventory()

    def describe(self, arguments: dict[str, Any], sources: VariableSources) -> tuple[Journal, bytes] | Reason:
        if reason := self._forked_tasks.get(sources.task._uuid):
            return reason
        if host_named(self._inventory, sources.host.name) is not sources.host:
            return Reason.INVENTORY_CHANGED
        if reason := self._update(sources):
            return reason
        if self._generation is None and not (self.unvetted or self._patching_tools):
            self._vet_variable_sources()
            self._patching_tools = [name for name in other_patches.in_jobs() if not self._vetting.trusts_module(name)]
        if self.unvetted or self._patching_tools:
            return Reason.UNVETTED_PLUGIN if self.unvetted else Reason.WRAPPED_WORKER
        try:
            if self._generation is None:
                self._generation = Generation(
                    self._manager, self._inventory, self._loader, sources.hosts, self._snapshots
                )
            description = self._generation.describe(arguments, sources, with_plugin_vars=self._with_plugin_vars)
        except (UnpicklableError, OSError) as error:
            reason = self._forked_tasks[sources.task._uuid] = _reason_for(error)
            self.invalidate(reason)
            return reason
        return description if isinstance(description, Reason) else (self.journal, description)

    def _update(self, sources: VariableSources) -> Reason | None:
        """Bring the generation up to date, or end it. Gives a reason if the job must be forked."""
        if (generation := self._generation) is None:
            return None
        if reason := generation.inheritance.changed_variables(sources.host):
            # The change may have come after this job's variables were made, and only a fork has those.
            self.invalidate(reason)
            return reason
        try:
            reason = generation.update(sources)
        except (UnpicklableError, OSError) as error:
            reason = _reason_for(error)
        if reason:
            self.invalidate(reason)
            # A generation for each job costs more than a fork for each.
            self._short_generations = self._short_generations + 1 if generation.jobs == 1 else 0
            if self._short_generations >= _MOST_SHORT_GENERATIONS and generation.has_served(sources.task):
                self._forked_tasks[sources.task._uuid] = reason
                return reason
        return None

    def _vet_variable_sources(self) -> None:
        for name, path in _vars_plugins():
            safety = self._vetting.safety(name, path)
            self._with_plugin_vars |= safety is not Safety.THREAD_SAFE
            if safety is Safety.UNVETTED:
                self.unvetted.append(f"vars:{name}")
        cache = features.cache_plugin(self._manager._fact_cache)
        if hasattr(cache, "_original_path") and self._vetting.safety_of(cache) is Safety.UNVETTED:
            self.unvetted.append(f"cache:{name_of(cache)}")
        extensions = constants.DEFAULT_JINJA2_EXTENSIONS or []
        for name in extensions.replace(",", " ").split() if isinstance(extensions, str) else extensions:
            if not name.startswith("jinja2.ext.") and self._vetting.safety(name, None) is Safety.UNVETTED:
                self.unvetted.append(f"extension:{name}")

"""The controller's side of the journal: it turns changes into deltas, or starts a new generation."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from ansible import constants
from ansible.plugins.loader import vars_loader

from ansible_myelin._ansible import features, recipes, vetting
from ansible_myelin._ansible.generation import INVENTORY, LESSON, Generation
from ansible_myelin._ansible.parcels import UnpicklableError, host_named
from ansible_myelin._ansible.plugin_lists import Standing
from ansible_myelin._ansible.speed import events
from ansible_myelin._pool.jobs import Verdict
from ansible_myelin._pool.journal import Journal
from ansible_myelin._pool.reasons import Reason

# What a worker needs to follow one inventory edit, which looks at every host.
_EFFORT_PER_HOST = 4e-6
_MOST_SHORT_GENERATIONS = 3


def _reason_for(error: Exception) -> Reason:
    return Reason.UNPICKLABLE if isinstance(error, UnpicklableError) else Reason.NO_JOURNAL


class Publisher:
    def __init__(self, manager: Any, inventory: Any, loader: Any) -> None:
        self._manager, self._inventory, self._loader = manager, inventory, loader
        self._generation: Generation | None = None
        # Tasks whose jobs cannot be described, or cost a generation each.
        self._forked_tasks: dict[str, Reason] = {}
        self._short_generations = 0
        self._with_tape = False
        # Plugins that every job's variables go through.
        self.unvetted: list[str] = []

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
        recipes.recent.clear()

    def share_lesson(self, key: bytes, lesson: bytes) -> None:
        """Pass on what one worker worked out: to the others, and through this process to later ones."""
        if self._generation and key not in self._generation.lessons:
            self._generation.lessons.add(key)
            events.lesson(key, lesson)
            with contextlib.suppress(OSError):
                self.journal.entries.append((LESSON, key, self.journal.store(lesson)))

    def note_job_ended(self, verdict: Verdict, started: float, *, may_have_written: bool) -> None:
        if generation := self._generation:
            generation.disk_may_have_changed |= may_have_written or bool(verdict.files)
            if verdict.files and not verdict.retire:
                generation.inheritance.files.add(verdict.files, read_since=started)

    def note_host(self, store: str, host_name: str, names: Iterable[str]) -> None:
        if self._generation:
            self._generation.changed_hosts.setdefault((store, host_name), {}).update(dict.fromkeys(names))

    @contextlib.contextmanager
    def editing_inventory(self, inventory: Any, method: str, args: Any, kwargs: Any) -> Iterator[None]:
        generation, place = self._generation, None
        if generation and inventory is self._inventory and generation.inheritance.marks_hold():
            with contextlib.suppress(UnpicklableError, OSError):
                # Before the call, which writes into its arguments.
                place = generation.journal.store(generation.packer.dumps((args, kwargs)))
        try:
            yield
        except BaseException:
            place = None
            raise
        finally:
            if generation is None or place is None:
                self.invalidate(Reason.INVENTORY_CHANGED)
            else:
                generation.journal.entries.append((INVENTORY, method, place))
                generation.journal.effort += _EFFORT_PER_HOST * len(inventory.hosts)
                generation.journal.disruptions += 1
                added = args[0].get("host_name") if isinstance(args[0], dict) else getattr(args[0], "host_name", None)
                generation.inheritance.accept_inventory_edit(added)
                for recipe in recipes.recent:
                    # Another job's edit, which could as well have come a moment sooner.
                    recipe.note_inventory()

    def describe(self, arguments: dict[str, Any], recipe: recipes.Recipe) -> tuple[Journal, bytes] | Reason:
        if reason := self._forked_tasks.get(recipe.task._uuid):
            return reason
        if host_named(self._inventory, recipe.host.name) is not recipe.host:
            return Reason.INVENTORY_CHANGED
        if reason := self._update(recipe):
            return reason
        if self._generation is None and not self.unvetted:
            self._vet_variable_sources()
        if self.unvetted:
            return Reason.UNVETTED_PLUGIN
        try:
            if self._generation is None:
                self._generation = Generation(self._manager, self._inventory, self._loader, recipe.hosts)
            description = self._generation.describe(arguments, recipe, with_tape=self._with_tape)
        except (UnpicklableError, OSError) as error:
            reason = self._forked_tasks[recipe.task._uuid] = _reason_for(error)
            self.invalidate(reason)
            return reason
        return description if isinstance(description, Reason) else (self.journal, description)

    def _update(self, recipe: recipes.Recipe) -> Reason | None:
        """Bring the generation up to date, or end it. Gives a reason if the job must be forked."""
        if (generation := self._generation) is None:
            return None
        if reason := generation.inheritance.changed_variables(recipe.host):
            # The change may have come after this job's variables were made, and only a fork has those.
            self.invalidate(reason)
            return reason
        try:
            reason = generation.update(recipe)
        except (UnpicklableError, OSError) as error:
            reason = _reason_for(error)
        if reason:
            self.invalidate(reason)
            # A generation for each job costs more than a fork for each.
            self._short_generations = self._short_generations + 1 if generation.jobs == 1 else 0
            if self._short_generations >= _MOST_SHORT_GENERATIONS and generation.has_served(recipe.task):
                self._forked_tasks[recipe.task._uuid] = reason
                return reason
        return None

    def _vet_variable_sources(self) -> None:
        plugins = [
            ("vars", vars_loader.get(name, class_only=True)) for name in list(vars_loader._plugin_instance_cache)
        ]
        plugins.append(("cache", features.cache_plugin(self._manager._fact_cache)))
        for kind, plugin in plugins:
            if not hasattr(plugin, "_original_path"):
                continue
            standing = vetting.standing_of(plugin)
            self._with_tape |= kind == "vars" and standing is not Standing.THREAD_SAFE
            if standing is Standing.UNVETTED:
                self.unvetted.append(f"{kind}:{vetting.name_of(plugin)}")
        extensions = constants.DEFAULT_JINJA2_EXTENSIONS or []
        for name in extensions.replace(",", " ").split() if isinstance(extensions, str) else extensions:
            if not name.startswith("jinja2.ext.") and vetting.standing(name, None) is Standing.UNVETTED:
                self.unvetted.append(f"extension:{name}")

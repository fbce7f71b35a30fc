"""The controller's side of the journal: it turns changes into deltas, or starts a new generation."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from ansible_myelin._ansible.common.snapshots import Snapshots
from ansible_myelin._ansible.controller.generation import Generation
from ansible_myelin._ansible.controller.objects import UnpicklableError, host_named
from ansible_myelin._ansible.controller.variables import VariableRecorder, VariableSources
from ansible_myelin._ansible.protocol import updates
from ansible_myelin._ansible.protocol.notes import ImportedFiles
from ansible_myelin._pool.jobs import Job, Lane, Verdict
from ansible_myelin._pool.journal import Journal
from ansible_myelin._pool.reasons import Reason

# The seconds, for each host, that a worker takes to repeat one inventory edit, which visits every host.
_EFFORT_PER_HOST = 4e-6
_MOST_SHORT_GENERATIONS = 3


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
        self, manager: Any, inventory: Any, loader: Any, snapshots: Snapshots, recorder: VariableRecorder
    ) -> None:
        self._snapshots, self._recorder = snapshots, recorder
        self._manager, self._inventory, self._loader = manager, inventory, loader
        self._generation: Generation | None = None
        # Tasks whose jobs are forked, because they cannot be serialized or would each start a new generation.
        self._forked_tasks: dict[str, Reason] = {}
        self._short_generations = 0
        # How many times something has changed that the journal cannot express.
        self.invalidations = 0

    @property
    def has_generation(self) -> bool:
        return self._generation is not None

    @property
    def journal(self) -> Journal:
        assert self._generation is not None
        return self._generation.journal

    def invalidate(self, reason: Reason | None) -> None:
        self.invalidations += 1
        if self._generation:
            self._generation.close(reason)
            self._generation = None

    def close(self) -> None:
        self.invalidate(None)
        self._recorder.recent.clear()

    def note_job_ended(self, job: Job, verdict: Verdict) -> None:
        if generation := self._generation:
            files = verdict.note(ImportedFiles)
            may_have_written = verdict.waited or job.lane in (Lane.FORK, Lane.RETIRE)
            generation.disk_may_have_changed |= may_have_written or bool(files)
            if files and not verdict.retire:
                generation.inheritance.files.add(files, read_since=job.started)

    @contextlib.contextmanager
    def changing_host(self, store: str, host_name: str, names: Iterable[str] | None) -> Iterator[None]:
        """Around one of VariableManager's setters. `names` is None if it sets nothing that workers need."""
        if self._generation and not self._generation.stores.has_unchanged(store, host_name):
            self.invalidate(Reason.SHARED_VALUE_CHANGED)
        yield
        if self._generation:
            self._generation.note_host(store, host_name, names)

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
            if generation is None or place is None or not generation.orders_hosts_alike():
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

    def describe(
        self, arguments: dict[str, Any], sources: VariableSources, *, with_plugin_vars: bool
    ) -> bytes | Reason:
        """The job in terms of the journal, or why it cannot be."""
        try:
            if self._generation is None:
                self._generation = Generation(
                    self._manager, self._inventory, self._loader, sources.hosts, self._snapshots
                )
            return self._generation.describe(arguments, sources, with_plugin_vars=with_plugin_vars)
        except (UnpicklableError, OSError) as error:
            reason = self._forked_tasks[sources.task._uuid] = _reason_for(error)
            self.invalidate(reason)
            return reason

    def update(self, sources: VariableSources) -> Reason | None:
        """Bring the generation up to date, or end it. Gives a reason if the job must be forked."""
        if reason := self._forked_tasks.get(sources.task._uuid):
            return reason
        if host_named(self._inventory, sources.host.name) is not sources.host:
            return Reason.INVENTORY_CHANGED
        if (generation := self._generation) is None:
            return None
        if reason := generation.changed_variables(sources.host):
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

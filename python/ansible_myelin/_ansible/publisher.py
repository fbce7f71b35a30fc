"""The controller's side of the journal: it turns changes into deltas, or starts a new generation."""

import contextlib
import itertools
import pickle
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ansible import constants
from ansible.plugins.loader import vars_loader

from ansible_myelin._ansible import features, file_caches, host_state, recipes, vetting
from ansible_myelin._ansible.inheritance import Inheritance
from ansible_myelin._ansible.parcels import Packer, UnpicklableError
from ansible_myelin._ansible.speed import events
from ansible_myelin._pool.journal import Journal, Place
from ansible_myelin._pool.reasons import Reason

INVENTORY = "inventory"
LESSON = "lesson"
LOCALHOST = "localhost"
RESTRICTION = "restriction"
SECRETS = "secrets"
# What a worker needs to follow one inventory edit, which looks at every host.
_EFFORT_PER_HOST = 4e-6
# The gathered facts of about ten hosts. Past this, forking anew is quicker than every worker reading them.
_MOST_FACT_BYTES = 100_000


class Description(NamedTuple):
    """One job, in terms of the journal."""

    # The numbers of the task, the play and the play context.
    parcels: tuple[int, ...]
    host_name: str
    slot: int
    # The play's hosts in this batch and in all, then the values of STRATEGY_VARIABLES.
    roster: Place
    layers: list[Place]
    tape: Place | None
    # Whether the controller made the variables too, and so has shown any warnings that that gives.
    is_repeat: bool


def inherited_objects(manager: Any) -> list[Any]:
    """What parcels refer to and workers have by fork."""
    return [manager, manager._inventory, manager._loader, manager._loader._vault, manager._hostvars]


class _Generation:
    def __init__(self, manager: Any, inventory: Any, loader: Any, hosts: list[str]) -> None:
        self._manager, self._inventory = manager, inventory
        for name in hosts:
            # The first task would read these anyway. Read now, they are inherited.
            features.read_facts(manager._fact_cache, name)
        events.before_forking(manager, hosts)
        self.journal = Journal()
        self.packer = Packer(self.journal, inherited_objects(manager), inventory)
        self.inheritance = Inheritance(manager, inventory, loader)
        self.jobs = 0
        self._fact_bytes = 0
        self._tasks: set[str] = set()
        self.lessons: set[bytes] = set()
        self.changed_hosts: dict[tuple[str, str], dict[str, None]] = {}
        self._caches = {name: getattr(holder, name) for name, holder in file_caches.locate(loader).items()}
        self._cached = {name: set(cache) for name, cache in self._caches.items()}
        self._has_localhost = inventory.localhost is not None
        self._restriction = inventory._restriction
        is_in_memory = vetting.name_of(features.cache_plugin(manager._fact_cache)) == "ansible.builtin.memory"
        self._hosts_read = None if is_in_memory else set(hosts)
        self._secrets = features.track_secrets()
        self._roster: tuple[list[list[str]], Place] | None = None

    def close(self, reason: Reason | None) -> None:
        self.journal.close(reason)
        if self._secrets:
            self._secrets.unregister()

    def has_served(self, task: Any) -> bool:
        return task._uuid in self._tasks

    def why_outdated(self, task: Any) -> Reason | None:
        """What grows with the fleet, or needs the disk, is looked at once for each task."""
        if task._uuid not in self._tasks:
            if self._fact_bytes > _MOST_FACT_BYTES:
                return Reason.LARGE_DATA
            if reason := self.inheritance.changed_anywhere():
                return reason
        return Reason.LARGE_DATA if self.journal.is_full else self.inheritance.changed()

    def describe(self, arguments: dict[str, Any], recipe: recipes.Recipe, *, with_tape: bool) -> bytes:
        if self._hosts_read is not None and recipe.host.name not in self._hosts_read:
            # The controller has now read this host's facts from their file, and will not read them again.
            self._hosts_read.add(recipe.host.name)
            self.changed_hosts.setdefault((host_state.FACTS, recipe.host.name), {})
        if self._inventory._restriction is not self._restriction:
            self._restriction = self._inventory._restriction
            self.journal.entries.append((RESTRICTION, self.journal.store(self.packer.dumps(self._restriction))))
        self._send_hosts()
        self._send_caches()
        if not self._has_localhost and (localhost := self._inventory.localhost):
            self._has_localhost = True
            self.journal.entries.append((LOCALHOST, localhost.name))
        if self._secrets and (secrets := self._secrets.flush()):
            self.journal.entries.append((SECRETS, list(secrets)))
        roster = [recipe.hosts, recipe.all_hosts, *(recipe.variables[name] for name in recipes.STRATEGY_VARIABLES)]
        if self._roster is None or self._roster[0] != roster:
            self._roster = [list(names) for names in roster], self.journal.store(pickle.dumps(roster, 5))
        description = Description(
            self.packer.numbers_of(recipe.task, recipe.play, arguments["play_context"]),
            recipe.host.name,
            arguments["worker_id"],
            self._roster[1],
            [self.packer.place_of(layer) for layer in recipe.layers],
            self.journal.store(self.packer.dumps(recipe.tape)) if with_tape else None,
            not recipe.is_deferred,
        )
        self.jobs += 1
        self._tasks.add(recipe.task._uuid)
        return pickle.dumps(tuple(description), 5)

    def _send_hosts(self) -> None:
        # `run_once` gives every host the same values, which are stored once.
        stored: dict[tuple[Any, ...], Place] = {}
        for (store, host_name), names in self.changed_hosts.items():
            if store == host_state.FACTS:
                place = self.journal.store(self.packer.dumps(features.read_facts(self._manager._fact_cache, host_name)))
                self._fact_bytes += place[1]
            else:
                current = getattr(self._manager, store)[host_name]
                values = {name: current[name] for name in names}
                identity = (*names, *map(id, values.values()))
                place = stored.get(identity) or stored.setdefault(
                    identity, self.journal.store(self.packer.dumps(values))
                )
            self.journal.entries.append((store, _plain(host_name), tuple(map(_plain, names)), place))
        self.changed_hosts.clear()

    def _send_caches(self) -> None:
        for name, cache in self._caches.items():
            known = self._cached[name]
            if len(cache) == len(known):
                continue
            is_set = isinstance(cache, set)
            for key in list(cache - known if is_set else itertools.islice(reversed(cache), len(cache) - len(known))):
                known.add(key)
                place = None if is_set else self.journal.store(self.packer.dumps(cache[key]))
                self.journal.entries.append((name, _plain(key), place))


def _plain(name: Any) -> Any:
    """Every worker reads every entry, and a tagged string is slow to unpickle."""
    return "".join((name, "")) if isinstance(name, str) and type(name) is not str else name


class Publisher:
    def __init__(self, manager: Any, inventory: Any, loader: Any) -> None:
        self._manager, self._inventory, self._loader = manager, inventory, loader
        self._generation: _Generation | None = None
        # Tasks whose jobs cannot be described, or cost a generation each.
        self._forked_tasks: dict[str, Reason] = {}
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
        task, host = recipe.task, recipe.host
        if reason := self._forked_tasks.get(task._uuid):
            return reason
        if self._inventory.get_host(host.name) is not host:
            return Reason.INVENTORY_CHANGED
        if generation := self._generation:
            if reason := generation.inheritance.changed_variables(host):
                # The change may have come after this job's variables were made, and only a fork has those.
                self.invalidate(reason)
                return reason
            if reason := generation.why_outdated(task):
                self.invalidate(reason)
                if generation.jobs == 1 and generation.has_served(task):
                    self._forked_tasks[task._uuid] = reason
                    return reason
        if self._generation is None and not self.unvetted:
            self._vet_variable_sources()
        if self.unvetted:
            return Reason.UNVETTED_PLUGIN
        try:
            if self._generation is None:
                self._generation = _Generation(self._manager, self._inventory, self._loader, recipe.hosts)
            return self.journal, self._generation.describe(arguments, recipe, with_tape=self._with_tape)
        except UnpicklableError:
            reason = Reason.UNPICKLABLE
        except OSError:
            reason = Reason.NO_JOURNAL
        self._forked_tasks[task._uuid] = reason
        self.invalidate(reason)
        return reason

    def _vet_variable_sources(self) -> None:
        plugins = [
            ("vars", vars_loader.get(name, class_only=True)) for name in list(vars_loader._plugin_instance_cache)
        ]
        plugins.append(("cache", features.cache_plugin(self._manager._fact_cache)))
        for kind, plugin in plugins:
            if not hasattr(plugin, "_original_path"):
                continue
            standing = vetting.standing_of(plugin)
            self._with_tape |= kind == "vars" and standing is not vetting.Standing.THREAD_SAFE
            if standing is vetting.Standing.UNVETTED:
                self.unvetted.append(f"{kind}:{vetting.name_of(plugin)}")
        extensions = constants.DEFAULT_JINJA2_EXTENSIONS or []
        for name in extensions.replace(",", " ").split() if isinstance(extensions, str) else extensions:
            if not name.startswith("jinja2.ext.") and vetting.standing(name, None) is vetting.Standing.UNVETTED:
                self.unvetted.append(f"extension:{name}")

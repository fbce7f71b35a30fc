"""One generation of workers: what they inherited, and the journal of what has changed since."""

import pickle
from collections.abc import Iterable
from typing import Any

from ansible import constants

from ansible_myelin import _native
from ansible_myelin._ansible.common import events
from ansible_myelin._ansible.common.snapshots import Snapshots
from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.controller.inheritance import Inheritance
from ansible_myelin._ansible.controller.objects import ObjectWriter
from ansible_myelin._ansible.controller.stores import Stores
from ansible_myelin._ansible.controller.variables import VariableSources
from ansible_myelin._ansible.protocol import references, updates
from ansible_myelin._ansible.protocol.job import STRATEGY_VARIABLES, Description
from ansible_myelin._pool.journal import Journal, Place
from ansible_myelin._pool.reasons import Reason

# The gathered facts of about ten hosts take a worker as long to read as it takes to warm up to one task.
_FACT_BYTES_PER_TASK = 100_000
# Each worker may come to hold its own copy of every host's variables, where forks share the controller's.
_MOST_VARIABLE_BYTES = 2 << 20
# The limit in mid-task is higher, since few jobs read what other jobs of the same task have just set.
_MOST_VARIABLE_BYTES_IN_TASK = 32 << 20


class _SentCache:
    """What workers have of one of upstream's caches of files."""

    def __init__(self, cache: Any) -> None:
        self._cache = cache
        self._note_sent()

    def _note_sent(self) -> None:
        self.sent = dict.fromkeys(self._cache) if isinstance(self._cache, set) else self._cache.copy()
        self._snapshot = _native.Snapshot(self._cache, frozenset(self._cache))

    def has_lost_keys(self) -> bool:
        return not self._snapshot.unchanged() and not all(map(self._cache.__contains__, self.sent))

    def take_changes(self) -> tuple[list[str], list[str]]:
        """The keys that are new, and those whose file was parsed again."""
        if self._snapshot.unchanged():
            return [], []
        before = self.sent
        self._note_sent()
        changed = [key for key, value in self.sent.items() if before.get(key, before) is not value]
        return [key for key in changed if key not in before], [key for key in changed if key in before]


class Generation:
    def __init__(self, manager: Any, inventory: Any, loader: Any, hosts: list[str], snapshots: Snapshots) -> None:
        self._manager, self._inventory = manager, inventory
        events.before_forking(manager, hosts)
        self.journal = Journal()
        self.writer = ObjectWriter(self.journal, references.inherited_objects(manager), inventory, snapshots)
        self.inheritance = Inheritance(manager, inventory, loader, snapshots)
        self._is_thorough = snapshots.is_thorough
        self.stores = Stores(manager, snapshots)
        self._groups_at_fork = len(inventory.groups)
        self.jobs = 0
        self._tasks_served = 0
        # The size of each host's latest facts, which are all that a worker reads.
        self._fact_sizes: dict[str, int] = {}
        # The size of the latest delta of each host and set of names, and their sum.
        self._sizes: dict[tuple[Any, ...], int] = {}
        self._variable_bytes = 0
        # The tasks that have been served in this batch.
        self._tasks: set[str] = set()
        self._batch: Any = None
        self.disk_may_have_changed = False
        self._changed_hosts: dict[tuple[str, str], dict[str, None]] = {}
        self._caches = {
            name: _SentCache(getattr(holder, name)) for name, holder in updates.holders_of_file_caches(loader).items()
        }
        # What the files of group and host variables hold, which a callback reaches through `get_vars`.
        self._contents: list[_native.Snapshot] = []
        self._note_contents(self._caches[updates.PARSED_FILES].sent)
        self._has_localhost = inventory._inventory.localhost is not None
        self._restriction = inventory._restriction
        # The keys under which workers have facts, if the cache plugin reads those from outside.
        cache = manager._fact_cache
        self._facts_sent = None if features.is_in_memory(cache) else set(features.facts_in_memory(cache))
        self._secrets = features.track_secrets()
        self._host_lists: tuple[list[list[str]], Place] | None = None

    def close(self, reason: Reason | None) -> None:
        self.journal.close(reason)
        if self._secrets:
            self._secrets.unregister()

    def has_served(self, task: Any) -> bool:
        return task._uuid in self._tasks

    def orders_hosts_alike(self) -> bool:
        """Ansible orders the hosts of nested groups by those groups' addresses, and a worker's new ones have others."""
        groups = self._inventory.groups
        return len(groups) == self._groups_at_fork or (
            sum(bool(group.child_groups) for name, group in groups.items() if name != "all") < 2
        )

    def note_host(self, store: str, host_name: str, names: Iterable[str] | None) -> None:
        self.stores.accept(store, host_name)
        if store == updates.FACTS and self._facts_sent is not None:
            cache = self._manager._fact_cache
            is_read = features.has_read_facts(cache, host_name)
            (self._facts_sent.add if is_read else self._facts_sent.discard)(features.key_of_facts(cache, host_name))
            names = ()
        if names is not None:
            self._changed_hosts.setdefault((store, host_name), {}).update(dict.fromkeys(names))

    def changed_variables(self, host: Any) -> Reason | None:
        """Why the job must be forked, if a source of its variables has changed and the journal does not say so."""
        self._note_facts_read(host.name)
        if not (self.stores.unchanged() and all(map(_native.Snapshot.unchanged, self._contents))):
            return Reason.SHARED_VALUE_CHANGED
        return self.inheritance.changed_variables(host)

    def _note_contents(self, paths: Iterable[str]) -> None:
        if self._is_thorough:
            parsed = self._caches[updates.PARSED_FILES].sent
            # Files of tasks are lists, and a job gets only copies of those.
            self._contents += [_native.Snapshot(parsed[path]) for path in paths if isinstance(parsed[path], dict)]

    def update(self, sources: VariableSources) -> Reason | None:
        """Send what has changed, or say why the workers must be replaced instead.

        What grows with the fleet is looked at once for each task, and the disk also after a job that may have written.
        An unvetted callback can change either at any time, and then both are looked at for each job.
        """
        if sources.play is not self._batch:
            self._batch = sources.play
            self._tasks.clear()
        is_new_task = sources.task._uuid not in self._tasks
        checks_all = is_new_task or self._is_thorough
        if (checks_all or self.disk_may_have_changed) and (reason := self.inheritance.changed_on_disk()):
            return reason
        self.disk_may_have_changed = False
        if reason := (checks_all and self.inheritance.changed_anywhere()) or self.inheritance.changed():
            return reason
        if checks_all and any(map(_SentCache.has_lost_keys, self._caches.values())):
            return Reason.SHARED_VALUE_CHANGED
        if not self._send_hosts(_MOST_VARIABLE_BYTES if is_new_task else _MOST_VARIABLE_BYTES_IN_TASK):
            return Reason.LARGE_DATA
        return Reason.LARGE_DATA if self.journal.is_full or (is_new_task and self._facts_outweigh_workers()) else None

    def _facts_outweigh_workers(self) -> bool:
        """Whether new forks cost less than every worker loading the facts. Warmer workers are worth keeping longer."""
        return sum(self._fact_sizes.values()) > min(self._tasks_served * _FACT_BYTES_PER_TASK, _MOST_VARIABLE_BYTES)

    def describe(
        self, arguments: dict[str, Any], sources: VariableSources, *, with_plugin_vars: bool
    ) -> bytes | Reason:
        if self._inventory._restriction is not self._restriction:
            self._restriction = self._inventory._restriction
            self.journal.entries.append((updates.RESTRICTION, self.journal.store(self.writer.dumps(self._restriction))))
        if not self._send_caches():
            return Reason.VARIABLES_TOUCHED
        if not self._has_localhost and (localhost := self._inventory._inventory.localhost):
            self._has_localhost = True
            self.journal.entries.append((updates.LOCALHOST, localhost.name))
        if self._secrets and (secrets := self._secrets.flush()):
            self.journal.entries.append((updates.SECRETS, list(secrets)))
        host_lists = [sources.hosts, sources.all_hosts, *(sources.variables[name] for name in STRATEGY_VARIABLES)]
        if self._host_lists is None or self._host_lists[0] != host_lists:
            self._host_lists = [list(names) for names in host_lists], self.journal.store(pickle.dumps(host_lists, 5))
        description = Description(
            self.writer.numbers_of(sources.task, sources.play, arguments["play_context"]),
            sources.host.name,
            arguments["worker_id"],
            self._host_lists[1],
            [self.writer.place_of(layer) for layer in sources.vars_files],
            self.journal.store(self.writer.dumps(sources.plugin_vars)) if with_plugin_vars else None,
            not sources.is_deferred,
        )
        self.jobs += 1
        self._batch = sources.play
        self._tasks_served += not self.has_served(sources.task)
        self._tasks.add(sources.task._uuid)
        return pickle.dumps(tuple(description), 5)

    def _note_facts_read(self, host_name: str) -> None:
        """Facts that the controller has read from their file are never read again, and never expire."""
        if (sent := self._facts_sent) is None:
            return
        cache = self._manager._fact_cache
        memory = features.facts_in_memory(cache)
        # Most often it has read only those of the job's own host.
        for names in ([host_name], self._inventory.hosts, constants.LOCALHOST):
            for name in names if len(sent) != len(memory) else ():
                if (key := features.key_of_facts(cache, name)) in memory and key not in sent:
                    self.note_host(updates.FACTS, name, ())

    def _send_hosts(self, most_bytes: int) -> bool:
        """Write the changed facts and variables to the journal. False if the variables exceed `most_bytes`."""
        # `run_once` gives every host the same values, which are stored once.
        stored: dict[tuple[int, ...], Place] = {}
        for (store, host_name), names in self._changed_hosts.items():
            if self._variable_bytes > most_bytes:
                return False
            if store == updates.FACTS:
                cache = self._manager._fact_cache
                is_cleared = self._facts_sent is not None and not features.has_read_facts(cache, host_name)
                place = self.journal.store(
                    self.writer.dumps(None if is_cleared else features.read_facts(cache, host_name))
                )
                self._fact_sizes[host_name] = place[1]
            else:
                # With the store's own keys, whose tags say where each was first written.
                values = {
                    name: value for name, value in getattr(self._manager, store)[host_name].items() if name in names
                }
                identity = (*map(id, values), *map(id, values.values()))
                if identity not in stored:
                    stored[identity] = self.journal.store(self.writer.dumps(values))
                place = stored[identity]
                # A worker loads the values anew for each host that it meets.
                self._variable_bytes += place[1] - self._sizes.get((store, host_name, *values), 0)
                self._sizes[store, host_name, *values] = place[1]
                names = values
            self.journal.entries.append((store, _plain(host_name), tuple(map(_plain, names)), place))
        self._changed_hosts.clear()
        return self._variable_bytes <= most_bytes

    def _send_caches(self) -> bool:
        """False if a file that went into the job's variables has been parsed again since."""
        reread: set[str] = set()
        for name, cache in self._caches.items():
            added, replaced = cache.take_changes()
            reread.update(replaced)
            if name == updates.PARSED_FILES:
                self._note_contents(added + replaced)
            for key in added + replaced:
                place = None if name == updates.MISSING else self.journal.store(self.writer.dumps(cache.sent[key]))
                self.journal.entries.append((name, _plain(key), place))
        found = self._caches.get(updates.FOUND)
        return not (reread and found and any(reread.intersection(files or ()) for files in found.sent.values()))


def _plain(name: Any) -> Any:
    """Every worker reads every entry, and a tagged string is slow to unpickle."""
    return "".join((name, "")) if isinstance(name, str) and type(name) is not str else name

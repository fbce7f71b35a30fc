"""A worker's copy of the controller's state, kept current from the journal."""

from typing import Any

from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.protocol import references, updates
from ansible_myelin._ansible.worker import file_caches, host_state
from ansible_myelin._ansible.worker.objects import ObjectReader
from ansible_myelin._patching import Need, PatchSet, Process, on_instance
from ansible_myelin._pool.journal import Entry, Journal

_MANAGER = "ansible.vars.manager:VariableManager."
_MATCHED_PATTERNS = ("_pattern_cache", "_hosts_patterns_cache")
_SEES_DELTAS = "A job sees what the controller had when the job began"
_ENDS_WITH_JOB = "What a job has read of files is forgotten with it"


class Replica(PatchSet):
    name = "replica"
    need = Need.KEPT_WORKERS
    processes = Process.WORKER
    relies_on = (
        "ansible.parsing.dataloader:DataLoader.load_from_file",
        "ansible.plugins.vars.host_group_vars:VarsModule",
        "ansible.plugins.cache:BaseFileCacheModule.get",
    )

    def __init__(self, manager: Any, journal: Journal) -> None:
        self._journal = journal
        self._inventory = manager._inventory
        self._note_inventory()
        self.reader = ObjectReader(journal, references.inherited_objects(manager), self._inventory)
        self._position = len(journal.entries)

        self._cache_memory = getattr(features.cache_plugin(manager._fact_cache), "_cache", None)
        self._remembered = set(self._cache_memory) if isinstance(self._cache_memory, dict) else set()
        self._views: dict[str, host_state.VariablesView | host_state.FactsView] = {}
        for name in (updates.FACTS, updates.SET_FACTS, updates.INCLUDED_VARS):
            view = self.view_of_facts if name == updates.FACTS else self.view_of_variables
            self.apply(view, manager, attribute=name)
            self._views[name] = getattr(manager, name)
        self._overlays: dict[str, file_caches.Overlay] = {}
        for name, holder in updates.holders_of_file_caches(manager._loader).items():
            self.apply(self.overlay, holder, attribute=name)
            self._overlays[name] = getattr(holder, name)

        # The fork brought everything else. Playbook objects always come from the journal: one code path to test.
        for topic, *details in journal.entries:
            if topic == updates.OBJECT:
                self.reader.note(*details)

    @on_instance(_MANAGER + updates.FACTS, _SEES_DELTAS)
    def view_of_facts(self, store: Any) -> host_state.FactsView:
        return host_state.FactsView(store, self.reader)

    @on_instance(_MANAGER + updates.SET_FACTS, _SEES_DELTAS)
    @on_instance(_MANAGER + updates.INCLUDED_VARS, _SEES_DELTAS)
    def view_of_variables(self, store: Any) -> host_state.VariablesView:
        return host_state.VariablesView(store, self.reader)

    @on_instance("ansible.parsing.dataloader:DataLoader." + updates.PARSED_FILES, _ENDS_WITH_JOB)
    @on_instance("ansible.plugins.vars.host_group_vars:" + updates.FOUND, _ENDS_WITH_JOB)
    @on_instance("ansible.plugins.vars.host_group_vars:" + updates.MISSING, _ENDS_WITH_JOB)
    def overlay(self, cache: Any) -> file_caches.Overlay:
        return file_caches.Overlay(cache, self.reader)

    def _note_inventory(self) -> None:
        # `InventoryManager.localhost` would create the implicit localhost.
        self._localhost = self._inventory._inventory.localhost
        self._matches = {name: getattr(self._inventory, name).copy() for name in _MATCHED_PATTERNS}

    def catch_up(self, entries: list[Entry]) -> None:
        for position, (topic, *details) in enumerate(entries, self._position):
            if topic in self._views:
                self._views[topic].note(position, *details)
            elif topic == updates.OBJECT:
                self.reader.note(*details)
            elif topic in self._overlays:
                self._overlays[topic].note(*details)
            elif topic == updates.INVENTORY:
                args, kwargs = self.reader.load(details[1])
                getattr(self._inventory, details[0])(*args, **kwargs)
                self._note_inventory()
            elif topic == updates.LOCALHOST:
                self._inventory._inventory.localhost = self._localhost
                self._localhost = self._inventory.get_host(details[0])
            elif topic == updates.RESTRICTION:
                # A new batch has begun, so no job is running.
                self._inventory._restriction = self.reader.load(details[0])
                self.reader.derived = {}
            elif topic == updates.SECRETS:
                features.register_secrets(details[0])
        self._position += len(entries)

    def tidy(self) -> None:
        if self._inventory._inventory.localhost is not self._localhost:
            # A job made the implicit localhost, under a name of its own choosing.
            self._inventory._inventory.localhost = self._localhost
            # Clearing these would repeat the warning of a pattern that the controller has matched.
            vars(self._inventory).update({name: matches.copy() for name, matches in self._matches.items()})
        if isinstance(self._cache_memory, dict) and len(self._cache_memory) > len(self._remembered):
            # A job read facts from a file that may change before the next one does.
            for key in self._cache_memory.keys() - self._remembered:
                del self._cache_memory[key]

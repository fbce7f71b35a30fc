"""A worker's copy of the controller's state, kept current from the journal."""

from typing import Any

from ansible_myelin._ansible import features, file_caches, generation, host_state, parcels
from ansible_myelin._ansible.speed import events
from ansible_myelin._pool.journal import Entry, Journal


class Replica:
    def __init__(self, manager: Any, journal: Journal) -> None:
        self._journal = journal
        self._inventory = manager._inventory
        # The manager's property of this name would make one.
        self._localhost = self._inventory._inventory.localhost
        self.unpacker = parcels.Unpacker(journal, generation.inherited_objects(manager), self._inventory)
        self._position = len(journal.entries)

        self._cache_memory = getattr(features.cache_plugin(manager._fact_cache), "_cache", None)
        self._remembered = set(self._cache_memory) if isinstance(self._cache_memory, dict) else set()
        self._views: dict[str, host_state.VariablesView | host_state.FactsView] = {
            host_state.FACTS: host_state.FactsView(manager._fact_cache, self.unpacker),
            host_state.SET_FACTS: host_state.VariablesView(manager._nonpersistent_fact_cache, self.unpacker),
            host_state.INCLUDED_VARS: host_state.VariablesView(manager._vars_cache, self.unpacker),
        }
        vars(manager).update(self._views)
        self._overlays = {}
        for name, holder in file_caches.locate(manager._loader).items():
            self._overlays[name] = file_caches.Overlay(getattr(holder, name), self.unpacker)
            setattr(holder, name, self._overlays[name])

        # The fork brought everything else. Parcels are always read from the journal, so there is one way to test.
        for topic, *details in journal.entries:
            if topic == parcels.OBJECT:
                self.unpacker.note(*details)

    def catch_up(self, entries: list[Entry]) -> None:
        for position, (topic, *details) in enumerate(entries, self._position):
            if topic in self._views:
                self._views[topic].note(position, *details)
            elif topic == parcels.OBJECT:
                self.unpacker.note(*details)
            elif topic in self._overlays:
                self._overlays[topic].note(*details)
            elif topic == generation.INVENTORY:
                args, kwargs = self.unpacker.load(details[1])
                getattr(self._inventory, details[0])(*args, **kwargs)
                self._localhost = self._inventory._inventory.localhost
            elif topic == generation.LOCALHOST:
                self._inventory._inventory.localhost = self._localhost
                self._localhost = self._inventory.get_host(details[0])
            elif topic == generation.RESTRICTION:
                # A new batch has begun, so no job is running.
                self._inventory._restriction = self.unpacker.load(details[0])
                self.unpacker.derived = {}
            elif topic == generation.SECRETS:
                features.register_secrets(details[0])
            elif topic == generation.LESSON:
                events.lesson(details[0], self._journal.fetch(details[1]))
        self._position += len(entries)

    def tidy(self) -> None:
        if self._inventory._inventory.localhost is not self._localhost:
            # A job made the implicit localhost, under a name of its own choosing.
            self._inventory._inventory.localhost = self._localhost
            self._inventory.clear_caches()
        if isinstance(self._cache_memory, dict) and len(self._cache_memory) > len(self._remembered):
            # A job read facts from a file that may change before the next one does.
            for key in self._cache_memory.keys() - self._remembered:
                del self._cache_memory[key]

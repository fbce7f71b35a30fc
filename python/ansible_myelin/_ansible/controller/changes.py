"""Hearing of each change that the controller makes to what workers read."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

from ansible_myelin._ansible.common import events
from ansible_myelin._ansible.controller.publisher import Publisher
from ansible_myelin._ansible.controller.variables import VariableRecorder
from ansible_myelin._ansible.installation import Installation
from ansible_myelin._ansible.plugins.lists import Safety
from ansible_myelin._ansible.protocol import updates
from ansible_myelin._patching import Function, Need, PatchSet, Process, around, listens_to
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.reasons import Reason

_MANAGER = "ansible.vars.manager:VariableManager."
_INVENTORY = "ansible.inventory.manager:InventoryManager."
_IS_SENT = "Workers are sent the change"


class Changes(PatchSet):
    name = "changes"
    need = Need.KEPT_WORKERS
    processes = Process.CONTROLLER
    relies_on = (
        *(
            _MANAGER + name
            for name in ("set_nonpersistent_facts", "set_host_variable", "set_host_facts", "clear_facts")
        ),
        _INVENTORY + "add_dynamic_host",
        _INVENTORY + "add_dynamic_group",
        "ansible.inventory.data:InventoryData.get_host",
        "ansible.inventory.data:InventoryData.get_groups_dict",
    )

    def __init__(
        self, recorder: VariableRecorder, publisher: Callable[[], Publisher | None], installation: Installation
    ) -> None:
        self._snapshots = installation.snapshots
        self._recorder, self._publisher = recorder, publisher

    def _replace_workers(self, reason: Reason) -> None:
        """Start a new generation, after a change that the journal has no kind of entry for."""
        self._recorder.outdate(reason)
        if publisher := self._publisher():
            publisher.invalidate(reason)

    def _changing(self, store: str, host: str, names: Iterable[str] | None) -> contextlib.AbstractContextManager[None]:
        if names is not None:
            self._recorder.outdate(Reason.VARIABLES_TOUCHED, host)
        publisher = self._publisher()
        return publisher.changing_host(store, host, names) if publisher else contextlib.nullcontext()

    @around(_MANAGER + "set_nonpersistent_facts(host, facts)", _IS_SENT)
    def note_set_facts(self, set_facts: Function, manager: Any, host: str, facts: Any) -> None:
        with self._changing(updates.SET_FACTS, host, facts):
            set_facts(manager, host, facts)

    @around(_MANAGER + "set_host_variable(host, varname, value)", _IS_SENT)
    def note_included_variable(self, set_variable: Function, manager: Any, host: str, varname: str, value: Any) -> None:
        with self._changing(updates.INCLUDED_VARS, host, (varname,)):
            set_variable(manager, host, varname, value)

    @around(_MANAGER + "set_host_facts(host, facts)", _IS_SENT)
    def note_facts(self, set_facts: Function, manager: Any, host: str, facts: Any) -> None:
        # Some releases set no facts after every `debug`.
        with self._changing(updates.FACTS, host, () if facts else None):
            set_facts(manager, host, facts)

    @around(_MANAGER + "clear_facts(hostname)", _IS_SENT)
    def note_cleared_facts(self, clear: Function, manager: Any, hostname: str) -> None:
        with self._changing(updates.FACTS, hostname, ()):
            clear(manager, hostname)

    @around(_INVENTORY + "add_dynamic_host", "Workers repeat the edit")
    @around(_INVENTORY + "add_dynamic_group", "Workers repeat the edit")
    def note_inventory_edit(self, edit: Function, inventory: Any, *args: Any, **kwargs: Any) -> Any:
        if (publisher := self._publisher()) is None:
            return edit(inventory, *args, **kwargs)
        with publisher.editing_inventory(inventory, edit.__name__, args, kwargs):
            return edit(inventory, *args, **kwargs)

    @around("ansible.plugins.loader:PluginLoader._clear_caches", "A role's own plugins need new workers")
    def note_new_plugins(self, clear: Function, loader: Any) -> None:
        clear(loader)
        self._replace_workers(Reason.CODE_CHANGED)

    @around("ansible.plugins.strategy:Debugger.cmdloop", "The debugger can change anything")
    def note_debugger(self, debug: Function, *args: Any, **kwargs: Any) -> Any:
        try:
            return debug(*args, **kwargs)
        finally:
            self._replace_workers(Reason.DEBUGGER)

    @listens_to(events.controller_uses_plugin)
    def note_plugin(self, kind: str, safety: Safety) -> None:
        if safety is Safety.UNVETTED and kind in ("filter", "test", "lookup"):
            # It may keep state, which a stock job would inherit.
            self._snapshots.has_run_plugin = True
            self._replace_workers(Reason.UNVETTED_PLUGIN)
        elif kind == "action" and self._recorder.recent:
            # The strategy looks up each job's action just before it queues the job.
            self._recorder.recent[-1].action = safety

    @listens_to(events.controller_imports_plugin)
    def note_import(self) -> None:
        """Stock's jobs inherit the import, with whatever it did."""
        if publisher := self._publisher():
            publisher.invalidate(Reason.CODE_CHANGED)

    @listens_to(events.controller_warned_on_first_use)
    def note_warning(self) -> None:
        """An older worker would do that work again, and put the warning in a result."""
        if publisher := self._publisher():
            publisher.invalidate(Reason.LOADING_WARNED)

    @listens_to(events.template_changes)
    def note_change_in_place(self, _: object) -> None:
        if scopes.current() is None:
            self._replace_workers(Reason.SHARED_VALUE_CHANGED)

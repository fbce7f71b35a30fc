"""Hearing of each change that the controller makes to what workers read."""

from collections.abc import Callable
from typing import Any

from ansible_myelin._ansible.common import events
from ansible_myelin._ansible.controller.publisher import Publisher
from ansible_myelin._ansible.controller.variables import VariableRecorder
from ansible_myelin._ansible.installation import Installation
from ansible_myelin._ansible.plugins.lists import Safety
from ansible_myelin._ansible.plugins.vetting import name_of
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
        self._watching, self._snapshots = installation.vetting.watching, installation.snapshots
        self._imported: set[str] = set()
        self._recorder, self._publisher = recorder, publisher

    def _replace_workers(self, reason: Reason) -> None:
        """Something changed that no delta expresses."""
        self._recorder.outdate(reason)
        if publisher := self._publisher():
            publisher.invalidate(reason)

    def _note_host(self, store: str, host_name: str, names: Any) -> None:
        self._recorder.outdate(Reason.VARIABLES_TOUCHED, host_name)
        if publisher := self._publisher():
            publisher.note_host(store, host_name, names)

    @around(_MANAGER + "set_nonpersistent_facts(host, facts)", _IS_SENT)
    def note_set_facts(self, set_facts: Function, manager: Any, host: str, facts: Any) -> None:
        self.judge_plugins()
        set_facts(manager, host, facts)
        self._note_host(updates.SET_FACTS, host, facts)

    @around(_MANAGER + "set_host_variable(host, varname, value)", _IS_SENT)
    def note_included_variable(self, set_variable: Function, manager: Any, host: str, varname: str, value: Any) -> None:
        self.judge_plugins()
        set_variable(manager, host, varname, value)
        self._note_host(updates.INCLUDED_VARS, host, (varname,))

    @around(_MANAGER + "set_host_facts(host, facts)", _IS_SENT)
    def note_facts(self, set_facts: Function, manager: Any, host: str, facts: Any) -> None:
        self.judge_plugins()
        set_facts(manager, host, facts)
        # Some releases set no facts after every `debug`.
        if facts:
            self._note_host(updates.FACTS, host, ())

    @around(_MANAGER + "clear_facts(hostname)", _IS_SENT)
    def note_cleared_facts(self, clear: Function, manager: Any, hostname: str) -> None:
        self.judge_plugins()
        clear(manager, hostname)
        self._note_host(updates.FACTS, hostname, ())

    @around(_INVENTORY + "add_dynamic_host", "Workers repeat the edit")
    @around(_INVENTORY + "add_dynamic_group", "Workers repeat the edit")
    def note_inventory_edit(self, edit: Function, inventory: Any, *args: Any, **kwargs: Any) -> Any:
        self.judge_plugins()
        if (publisher := self._publisher()) is None:
            return edit(inventory, *args, **kwargs)
        with publisher.editing_inventory(inventory, edit.__name__, args, kwargs):
            return edit(inventory, *args, **kwargs)

    @around("ansible.plugins.loader:PluginLoader._clear_caches", "A role's own plugins need new workers")
    def note_new_plugins(self, clear: Function, loader: Any) -> None:
        self.judge_plugins()
        clear(loader)
        self._replace_workers(Reason.CODE_CHANGED)

    @around("ansible.plugins.strategy:Debugger.cmdloop", "The debugger can change anything")
    def note_debugger(self, debug: Function, *args: Any, **kwargs: Any) -> Any:
        try:
            return debug(*args, **kwargs)
        finally:
            self._replace_workers(Reason.DEBUGGER)

    @listens_to(events.controller_loaded_plugin)
    def note_plugin(self, kind: str, safety: Safety, plugin: Any) -> None:
        is_unvetted = safety is Safety.UNVETTED
        if is_unvetted and kind in ("filter", "test", "lookup"):
            self._snapshots.has_run_plugin = True
            self._note_import(plugin)
            # It may keep state, which a stock job would inherit.
            if not (self._publisher() and self._watching.admit_in_controller(kind, name_of(plugin), plugin)):
                self._replace_workers(Reason.UNVETTED_PLUGIN)
        elif kind == "action" and self._recorder.recent:
            # The strategy looks up each job's action just before it queues the job.
            sources = self._recorder.recent[-1]
            sources.needs_process = True
            if is_unvetted and self._watching.is_hopeful(kind, name_of(plugin)):
                self._note_import(plugin)
            elif is_unvetted:
                sources.outdated = Reason.UNVETTED_PLUGIN

    def _note_import(self, plugin: Any) -> None:
        """Stock's jobs inherit the controller's import of a plugin, with whatever that did."""
        if plugin._original_path not in self._imported:
            self._imported.add(plugin._original_path)
            if publisher := self._publisher():
                publisher.invalidate(Reason.CODE_CHANGED)

    @listens_to(events.starting_job)
    @listens_to(events.next_task)
    @listens_to(events.play_changed)
    def judge_plugins(self, *_: Any) -> None:
        """Also before each of Ansible's own changes, which would pass for a plugin's."""
        if self._watching.controller_has_changed():
            self._replace_workers(Reason.UNVETTED_PLUGIN)

    @listens_to(events.template_changes)
    def note_change_in_place(self, _: object) -> None:
        if scopes.current() is None:
            self._replace_workers(Reason.SHARED_VALUE_CHANGED)

"""Mitogen works out what a module needs from the mux only the first time that a process plans it."""

from typing import Any

from ansible_myelin._patching import Function, Need, PatchSet, Process, around

_PLANNER = "ansible_mitogen.planner:"


class Planning(PatchSet):
    name = "planning"
    need = Need.KEPT_WORKERS
    processes = Process.WORKER
    relies_on = (
        *(_PLANNER + name for name in ("invoke", "_get_planner", "_propagate_deps", "_load_collections")),
        # A kept worker does not go through it.
        "ansible_mitogen.strategy:wrap_worker__run",
    )

    def __init__(self) -> None:
        self._needs: dict[str, tuple[dict[str, bytes], set[str]]] = {}

    @around(_PLANNER + "_get_planner(invocation, source)", "What a module needs is remembered")
    def remember_needs(self, get_planner: Function, invocation: Any, source: bytes) -> Any:
        self._needs[invocation.module_path] = invocation._overridden_sources, invocation._extra_sys_paths
        return get_planner(invocation, source)

    @around(_PLANNER + "_propagate_deps(invocation, planner, context)", "A second or a new mux is told that too")
    def recall_needs(self, propagate: Function, invocation: Any, planner: Any, context: Any) -> None:
        if invocation.module_path in self._needs:
            invocation._overridden_sources, invocation._extra_sys_paths = self._needs[invocation.module_path]
        propagate(invocation, planner, context)

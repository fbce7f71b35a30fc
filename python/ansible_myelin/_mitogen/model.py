"""Mitogen's worker model, on Myelin's processes and links."""

import atexit
import functools
import os
import resource
import shutil
import sys
import threading
import time
from typing import Any

import ansible_mitogen.affinity
import ansible_mitogen.logging
import ansible_mitogen.process as upstream
import mitogen.core
from ansible.utils.display import Display

from ansible_myelin import _native
from ansible_myelin._mitogen import wire
from ansible_myelin._mitogen.controller import mux_process
from ansible_myelin._mitogen.controller.mux_process import MuxProcess
from ansible_myelin._mitogen.link import Links, MuxDied, dial
from ansible_myelin._mitogen.mux.bridge import NativeRouting
from ansible_myelin._mitogen.mux.containment import Containment
from ansible_myelin._mitogen.mux.server import Server
from ansible_myelin._mitogen.worker.items import ItemInterpreters
from ansible_myelin._mitogen.worker.local_turns import LocalConnections
from ansible_myelin._mitogen.worker.planning import Planning
from ansible_myelin._mitogen.worker.shortcuts import MuxContext
from ansible_myelin._patching import Function, Need, PatchSet, Process, register, replaces
from ansible_myelin._pool import limits
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.companions import companions


def common_setup(enable_affinity: bool = True, _init_logging: bool = True) -> None:
    """Mitogen's set-up, without pinning anything to a CPU. Only the mux keeps its long GIL interval."""
    interval = sys.getswitchinterval()
    _installed()
    upstream.common_setup(enable_affinity=False, _init_logging=_init_logging)
    sys.setswitchinterval(interval)


class ClassicBinding(upstream.Binding):
    def __init__(self, model: "ClassicWorkerModel") -> None:
        self.model = model
        self._path = model.listener_path

    def get_service_context(self) -> Any:
        return self.model._context_at(self._path)

    def get_child_service_context(self) -> Any:
        return self.model._context_at(self._path)

    def close(self) -> None:
        self.model.on_binding_close()


class ClassicWorkerModel(upstream.WorkerModel):
    """Starts the muxes, and gives each process one link to each mux that it uses."""

    # Myelin needs no socket pair to tell a mux of the controller's exit.
    parent_sock = None
    child_sock = None

    def __init__(self, _init_logging: bool = True) -> None:
        self._pid = os.getpid()
        self._has_served = False
        self._forget_links()
        os.register_at_fork(after_in_child=self._forget_links)
        common_setup(_init_logging=_init_logging)
        companions.output_lock = Display()._lock
        limits.spare_address_space()
        self._folder = _native.private_folder()
        companions.remove_if_killed(self._folder)
        self._muxes: list[MuxProcess] = []
        atexit.register(self._on_process_exit)
        for index in range(upstream.get_cpu_count(default=1)):
            process = MuxProcess(self, index)
            process.start()
            self._muxes.append(process)
            companions.processes.append(process)

    def _forget_links(self) -> None:
        self._contexts: dict[str, MuxContext] = {}
        self._lock = threading.Lock()
        self._latest = threading.local()

    @property
    def listener_path(self) -> Any:
        """The mux of this thread's latest binding."""
        return getattr(self._latest, "path", None)

    @property
    def parent(self) -> Any:
        return self._contexts.get(self.listener_path)

    @property
    def router(self) -> Any:
        return self.parent and self.parent.router

    @property
    def broker(self) -> Any:
        return self.parent and self.parent.router.broker

    def on_strategy_start(self) -> None:
        for process in self._muxes:
            process.replace()
            if self._has_served:
                try:
                    self._context_at(process.path).call_service(wire.CONTEXT_SERVICE, "make_room")
                except MuxDied:
                    continue
                finally:
                    self.on_binding_close()
        self._has_served = True

    def on_strategy_complete(self) -> None:
        """The muxes and their connections stay for the next play."""

    def get_binding(self, inventory_name: str) -> ClassicBinding:
        self._latest.path = self._muxes[hash(inventory_name) % len(self._muxes)].path
        self._connected(self._latest.path)
        return ClassicBinding(self)

    def on_binding_close(self) -> None:
        """A worker keeps its links. The controller must not, since it forks."""
        if scopes.current() is None:
            while self._contexts:
                self._contexts.popitem()[1].router.close()

    def _context_at(self, path: str) -> MuxContext:
        return self._contexts.get(path) or self._connected(path)

    def _connected(self, path: str) -> MuxContext:
        with self._lock:
            context = self._contexts.get(path)
            if context is None or context.router.is_dead:
                router = dial(path, self._await_mux)
                context = self._contexts[path] = MuxContext(router, functools.partial(self._connected, path))
                router.mux = router._context_by_id[context.context_id] = context
            return context

    def _await_mux(self) -> None:
        time.sleep(0.01)
        if self._pid == os.getpid():
            for process in self._muxes:
                process.replace()

    def _on_process_exit(self) -> None:
        if self._pid != os.getpid():
            return
        muxes, self._muxes = self._muxes, []
        for process in muxes:
            companions.processes.remove(process)
        try:
            mux_process.stop_all(muxes)
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)


class Model(PatchSet):
    """What Mitogen's own classes need in order to work with this model. It also owns the process's one model."""

    name = "mitogen_model"
    need = Need.EVERYTHING
    processes = Process.CONTROLLER
    instance: ClassicWorkerModel | None = None

    @replaces("ansible_mitogen.affinity:policy", "Nothing is pinned to a CPU")
    def no_pinning(self, _: object) -> Any:
        return ansible_mitogen.affinity.Policy()


def _run_worker(serve: Any) -> None:
    ansible_mitogen.logging.set_process_name("task")
    mitogen.core._profile_hook("WorkerProcess", serve)


def _installed() -> Model:
    if (model := register.find(Model)) is None:
        # Planning is needed by kept workers alone, and none is kept where it has a problem.
        planning = [] if Planning.problem() else [Planning()]
        register.install_all([model := Model(), Links(), LocalConnections(), ItemInterpreters(), *planning])
        companions.run_worker = _run_worker
    return model


def get_classic_worker_model(**kwargs: Any) -> ClassicWorkerModel:
    """The one model of this process, made on first use."""
    owner = _installed()
    if owner.instance is None or (owner.instance._pid != os.getpid() and scopes.current() is None):
        owner.instance = ClassicWorkerModel(**kwargs)
    elif kwargs:
        raise TypeError("the worker model exists already, so it cannot be given arguments")
    return owner.instance


def start_muxes() -> list[str]:
    """For `transport = mitogen`. Gives their paths."""
    # Mitogen raises this limit for the mux's sake. Commands on the controller must go on seeing the user's.
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    try:
        return [process.path for process in get_classic_worker_model()._muxes]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limit)


class Strategies(PatchSet):
    name = "mitogen_strategies"
    need = Need.EVERYTHING
    processes = Process.CONTROLLER

    @replaces("ansible_mitogen.process:get_classic_worker_model", "Mitogen's unmodified strategies use Myelin's model")
    def myelins_model(self, _: object) -> Function:
        return get_classic_worker_model


ESSENTIAL: tuple[type[PatchSet], ...] = (
    Strategies,
    Model,
    Links,
    LocalConnections,
    ItemInterpreters,
    Server,
    NativeRouting,
    Containment,
)

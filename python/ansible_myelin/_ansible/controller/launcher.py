"""`myelin playbook`: ansible-playbook, with Myelin on before the controller builds anything."""

import atexit
import multiprocessing
import os
import shutil
import sys
import tempfile
import types
from collections.abc import Callable
from typing import Any

from ansible_myelin import _native
from ansible_myelin._ansible import location
from ansible_myelin._ansible.enabled import is_enabled
from ansible_myelin._patching import Function, Need, PatchSet, Process, around, register
from ansible_myelin._pool.companions import companions
from ansible_myelin._pool.controller import stop_signals


def run_playbook(args: list[str], turn_on: Callable[[], bool]) -> int:
    """`turn_on` is called once it is safe to import Ansible's executor, and says whether Myelin is on."""
    if (ansible := location.find()) is None:
        print(f"myelin: {location.MISSING}.", file=sys.stderr)
        return 1
    sys.argv = [ansible.program, *args]
    stop_signals.obey_as_first_process()
    try:
        if enabled := is_enabled():
            _shorten_socket_paths()
            _import_without_semaphores()
        from ansible.cli.playbook import PlaybookCLI

        if not enabled:
            # The agent still has to hear of the recap.
            turn_on()
        # The agent can run one playbook after another in a process.
        elif not register.find(Launcher):
            Launcher(turn_on).install()
        PlaybookCLI.cli_executor(sys.argv)
    except SystemExit as stop:
        if isinstance(stop.code, int | None):
            return int(stop.code or 0)
        print(stop.code, file=sys.stderr)
        return 1
    return 0


def _shorten_socket_paths() -> None:
    """Ansible's inventory server listens in multiprocessing's temporary folder, which TMPDIR can make too long."""
    if len(os.fsencode(tempfile.gettempdir())) > 60:
        folder = _native.private_folder()
        multiprocessing.current_process()._config["tempdir"] = folder  # type: ignore[attr-defined]
        companions.remove_if_killed(folder)
        # Registered before multiprocessing's own handler, and so run after it has removed its socket.
        atexit.register(_remove_if_ours, os.getpid(), folder)


def _remove_if_ours(owner: int, folder: str) -> None:
    if owner == os.getpid():
        shutil.rmtree(folder, ignore_errors=True)


def _import_without_semaphores() -> None:
    """Some releases make semaphores as they are imported. Myelin replaces those locks, so it can do without."""
    try:
        multiprocessing.get_context("fork").Lock()
    except OSError:
        stand_in = types.ModuleType("ansible.executor.action_write_locks")
        vars(stand_in)["action_write_locks"] = {}
        sys.modules[stand_in.__name__] = stand_in


class Launcher(PatchSet):
    name = "launcher"
    need = Need.EVERYTHING
    processes = Process.CONTROLLER

    def __init__(self, turn_on: Callable[[], bool]) -> None:
        self._turn_on = turn_on
        self._is_on = False

    @around("ansible.cli.playbook:PlaybookCLI.parse", "`myelin playbook` turns Myelin on before anything is built")
    def turn_on(self, parse: Function, cli: Any) -> None:
        # From here, Ansible reports our errors as it does its own.
        parse(cli)
        self._is_on = self._turn_on()

    @around("ansible.executor.task_queue_manager:FinalQueue.__init__", "This queue needs /dev/shm, and is never used")
    def tolerate_missing_semaphores(self, make: Function, queue: Any) -> None:
        try:
            make(queue)
        except OSError:
            if not self._is_on:
                raise
            queue.close = lambda: None

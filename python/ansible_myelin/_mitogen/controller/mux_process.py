"""A mux, as the controller holds it."""

import contextlib
import os
import signal
import time
from typing import Any

import ansible_mitogen.process as upstream
from ansible.errors import AnsibleError
from ansible.utils.display import Display

from ansible_myelin import _native
from ansible_myelin._mitogen.mux.server import Server, is_profiling
from ansible_myelin._pool import limits
from ansible_myelin._pool.children import describe_exit, spawn
from ansible_myelin._pool.companions import companions

# A mux that dies this many times in a row, each within a second, is not replaced again.
_MOST_EARLY_DEATHS = 10


class _SharedWithMitogen(type):
    """Mitogen's local connection reads these from its own class."""

    @property
    def cls_original_env(cls) -> dict[str, str] | None:
        environment: dict[str, str] | None = upstream.MuxProcess.cls_original_env
        return environment

    @cls_original_env.setter
    def cls_original_env(cls, environment: dict[str, str] | None) -> None:
        upstream.MuxProcess.cls_original_env = environment

    @property
    def profiling(cls) -> bool:
        return is_profiling()


class MuxProcess(metaclass=_SharedWithMitogen):
    child: _native.Child

    def __init__(self, model: Any, index: int) -> None:
        self.model = model
        self.index = index
        self.path = os.path.join(model._folder, f"mux{index}.sock")
        self._early_deaths = 0
        self._server = Server(self.path)

    @property
    def pid(self) -> int:
        return self.child.pid

    def start(self) -> None:
        """Fork the mux, and return once it is listening."""
        self._born = time.monotonic(), _native.process_clock()
        try:
            self.child = spawn(self.worker_main, f"myelin mux {self.index}", self._server.prepare)
        except OSError as error:
            cause = error if isinstance(error, ChildProcessError) else limits.cause_of(error)
            raise AnsibleError(f"Myelin cannot start Mitogen's mux: {cause}") from None

    def replace(self) -> None:
        """Start another mux if this one has died."""
        try:
            status = self.child.wait(0)
        except TimeoutError:
            return
        _native.end_descendants([(self.pid, self._born[1])])
        ending = f"Mitogen's mux, process {self.pid}, died: it {describe_exit(status)}."
        self._early_deaths = self._early_deaths + 1 if time.monotonic() - self._born[0] < 1 else 0
        if self._early_deaths >= _MOST_EARLY_DEATHS:
            raise AnsibleError(f"{ending} That makes {self._early_deaths} in a row, so the run ends here.")
        Display().warning(f"{ending} A new one takes its place.")
        self.start()

    def worker_main(self) -> None:
        """In the mux: serve until SIGTERM, then close every connection."""
        self._server.serve()

    def __getattr__(self, name: str) -> Any:
        """In the mux, Mitogen's own class has these."""
        if name not in ("broker", "router", "pool", "listener"):
            raise AttributeError(name)
        return getattr(self._server, name)


def stop_all(muxes: list[MuxProcess]) -> None:
    """Return only when they have gone, so that nothing is logged after the shell's prompt."""
    # Mitogen gives its targets 5 seconds. One that is busy with a job that was killed is not worth waiting for.
    since, companions.interrupted_since = companions.interrupted_since, None
    patience = 7.0 if since is None else 0.3
    deadline = time.monotonic() + patience
    remaining = list(muxes)
    try:
        if since is not None:
            # First, since a command whose interpreter has closed could not be found after the controller's death.
            _native.end_descendants([(mux.pid, since) for mux in muxes])
        for mux in muxes:
            mux.child._signal(signal.SIGTERM)
        for mux in muxes:
            with contextlib.suppress(TimeoutError):
                mux.child.wait(max(0.0, deadline - time.monotonic()))
                remaining.remove(mux)
    finally:
        for mux in remaining:
            mux.child._signal(signal.SIGSTOP)
            _native.end_descendants([(mux.pid, None)])
            mux.child._signal(signal.SIGKILL)
            mux.child.wait()
        if since is not None:
            # A local command outlives the interpreter that its mux has closed.
            _native.end_descendants([(mux.pid, since) for mux in muxes])

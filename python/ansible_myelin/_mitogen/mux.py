"""The mux: the process that holds the connections to targets."""

import contextlib
import gc
import os
import signal
import socket
import time
from typing import TYPE_CHECKING, Any

import ansible_mitogen.logging
import ansible_mitogen.process as upstream
import mitogen.core
import mitogen.debug
import mitogen.master
import mitogen.service
import mitogen.utils
from ansible.errors import AnsibleError
from ansible.utils.display import Display

from ansible_myelin import _native
from ansible_myelin._mitogen import containment, module_scans, services
from ansible_myelin._mitogen.bridge import Bridge
from ansible_myelin._mitogen.interpreters import Interpreters, descriptors_are_short
from ansible_myelin._pool import companions, limits, serving
from ansible_myelin._pool.worker import describe_exit, spawn

if TYPE_CHECKING:
    from ansible_myelin._mitogen.model import ClassicWorkerModel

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
        return bool(getattr(upstream.MuxProcess, "profiling", False))


class MuxProcess(metaclass=_SharedWithMitogen):
    child: _native.Child

    def __init__(self, model: "ClassicWorkerModel", index: int) -> None:
        self.model = model
        self.index = index
        self.path = os.path.join(model._folder, f"mux{index}.sock")
        self._early_deaths = 0

    @property
    def pid(self) -> int:
        return self.child.pid

    def start(self) -> None:
        """Fork the mux, and return once it is listening."""
        self._born = time.monotonic(), _native.process_clock()
        try:
            self.child = spawn(self.worker_main, f"myelin mux {self.index}", self._prepare)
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

    def _prepare(self) -> None:
        gc.freeze()
        serving.leave_process_group()
        upstream.save_pid("mux")
        ansible_mitogen.logging.set_process_name("mux")
        mitogen.utils.setup_gil()
        # Local tasks are told how their environment differs from this one.
        if (original := MuxProcess.cls_original_env) is not None and original != dict(os.environ):
            os.environ.clear()
            os.environ.update(original)
        self._prepare_signals()
        containment.guard_process()

        self.broker = mitogen.master.Broker(install_watcher=False)
        self.router = mitogen.master.Router(broker=self.broker, max_message_size=upstream.MAX_MESSAGE_SIZE)
        # Targets may talk to the mux and to workers, and never to each other.
        self.router.unidirectional = True
        upstream._setup_responder(self.router.responder)
        if "MITOGEN_ROUTER_DEBUG" in os.environ:
            self.router.enable_debug()
        if seconds := upstream.getenv_int("MITOGEN_DUMP_THREAD_STACKS"):
            mitogen.debug.dump_to_logger(secs=seconds)

        bridge = self.broker.defer_sync(lambda: Bridge(self.router))
        self.pool = mitogen.service.Pool(self.router, size=upstream.getenv_int("MITOGEN_POOL_SIZE", _usual_threads()))
        module_scans.install()
        interpreters = Interpreters(self.router)
        services.add_to(self.pool, bridge.native, interpreters)
        containment.guard_handlers(self.router)
        mitogen.core.listen(self.broker, "shutdown", self._stop_pool)
        # A broker that crashes skips its shutdown.
        mitogen.core.listen(self.broker, "exit", self._stop_pool)
        mitogen.core.listen(self.broker, "exit", lambda: os.kill(os.getpid(), signal.SIGTERM))
        self.listener = _native.Listener(self.path)
        self.broker.defer_sync(
            lambda: bridge.serve(self.listener, lambda: descriptors_are_short() and interpreters.shed())
        )

    def _stop_pool(self) -> None:
        if not self.pool.closed:
            self.pool.stop(join=False)

    def _prepare_signals(self) -> None:
        self._signals, self._signal_writer = socket.socketpair()
        self._signal_writer.setblocking(False)
        signal.set_wakeup_fd(self._signal_writer.fileno())
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, _do_nothing)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            # A hang-up ends the controller, and the lifeline must then be here to clean up.
            signal.signal(signal.SIGHUP, _do_nothing)

    def worker_main(self) -> None:
        """Serve until SIGTERM, then close every connection."""
        while self._signals.recv(1)[0] != signal.SIGTERM:
            pass
        self.broker.shutdown()
        self.broker.join()
        self.listener.close()
        if MuxProcess.profiling:
            # Each thread writes its profile as it ends.
            self.pool.join()


def _usual_threads() -> int:
    """Each sleeps on a socket pair. Together they get a quarter of the descriptors, and less of the processes."""
    return max(2, min(32, limits.descriptor_limit() // 8, limits.for_jobs().size, 2 * limits.for_stacks().size))


def _do_nothing(*_: Any) -> None:
    """Unlike SIG_IGN, a handler is not passed on to the commands that the mux runs."""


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

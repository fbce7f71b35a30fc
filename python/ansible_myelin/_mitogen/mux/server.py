"""The mux's life."""

import gc
import os
import signal
import socket
import sys
from typing import Any

import ansible_mitogen.logging
import ansible_mitogen.process as upstream
import mitogen.core
import mitogen.debug
import mitogen.master
import mitogen.service
import mitogen.utils

from ansible_myelin import _native
from ansible_myelin._mitogen.mux import containment, services
from ansible_myelin._mitogen.mux.bridge import Bridge
from ansible_myelin._mitogen.mux.interpreters import Interpreters, descriptors_are_short
from ansible_myelin._patching import Need, PatchSet, Process
from ansible_myelin._pool import children, limits


class Server(PatchSet):
    name = "mux"
    need = Need.EVERYTHING
    processes = Process.MUX
    purpose = "Myelin's mux does what Mitogen's does, with services of its own"
    relies_on = (
        *(
            f"ansible_mitogen.process:{name}"
            for name in ("MuxProcess", "ClassicWorkerModel", "setup_pool", "common_setup")
        ),
        "ansible_mitogen.services:ContextService",
        "ansible_mitogen.services:ModuleDepService.scan",
        "mitogen.service:FileService",
        "mitogen.service:PushFileService.propagate_paths_and_modules",
        "mitogen.unix:Listener.on_accept_client",
    )

    def __init__(self, path: str) -> None:
        self._path = path

    def prepare(self) -> None:
        gc.freeze()
        children.leave_process_group()
        upstream.save_pid("mux")
        ansible_mitogen.logging.set_process_name("mux")
        mitogen.utils.setup_gil()
        if is_profiling():
            # After a signal, Python 3.11 stalls a profiled thread for the whole interval, and Mitogen's is 10 seconds.
            sys.setswitchinterval(0.1)
        upstream.increase_open_file_limit()
        # Local tasks are told how their environment differs from this one.
        if (original := upstream.MuxProcess.cls_original_env) is not None and original != dict(os.environ):
            os.environ.clear()
            os.environ.update(original)
        self._prepare_signals()
        containment.Containment().install()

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
        interpreters = Interpreters(self.router)
        services.add_to(self.pool, bridge.native, interpreters)
        containment.guard_handlers(self.router)
        mitogen.core.listen(self.broker, "shutdown", self._stop_pool)
        # A broker that crashes skips its shutdown.
        mitogen.core.listen(self.broker, "exit", self._stop_pool)
        mitogen.core.listen(self.broker, "exit", lambda: os.kill(os.getpid(), signal.SIGTERM))
        self.listener = _native.Listener(self._path)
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

    def serve(self) -> None:
        """Serve until SIGTERM, then close every connection."""
        while self._signals.recv(1)[0] != signal.SIGTERM:
            pass
        self.broker.shutdown()
        self.broker.join()
        self.listener.close()
        if is_profiling():
            # Each thread writes its profile as it ends.
            self.pool.join()


def is_profiling() -> bool:
    return bool(getattr(upstream.MuxProcess, "profiling", False))


def _usual_threads() -> int:
    """Each sleeps on a socket pair. Together they get a quarter of the descriptors, and less of the processes."""
    return max(2, min(32, limits.descriptor_limit() // 8, limits.for_jobs().size, 2 * limits.for_stacks().size))


def _do_nothing(*_: Any) -> None:
    """Unlike SIG_IGN, a handler is not passed on to the commands that the mux runs."""

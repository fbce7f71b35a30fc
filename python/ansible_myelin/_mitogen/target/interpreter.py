"""A warm interpreter: a fork of one module's Python that stays, to serve later ones that are started just as it was.

It is run in the namespace of `handover`, after `libraries`.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import select
import signal
import socket
import sys
import time
from types import CodeType
from typing import Any, NoReturn

from ansible_myelin._mitogen.target.handover import PATIENCE, is_twin, peer, read, receive, send, standing
from ansible_myelin._mitogen.target.libraries import Libraries
from ansible_myelin._mitogen.target.process import IDLE_NAME, in_use, rename

_MOST_INTERPRETERS = 8
_IDLE_SECONDS = 60


def _may_stay(anchor_uid: int, anchor: str, held: Any) -> bool:
    """Only where an idle process is in no task's way.

    An account that has one cannot be changed, its program cannot be written, and its root and mounts stay in use. The
    anchor's are `held` in any case, and a package manager replaces the system's programs by renaming.
    """
    own = in_use()
    addresses = {line.split()[-1] for line in read("/proc/net/unix").splitlines() if f"@{anchor}-".encode() in line}
    return (
        os.getuid() in (0, anchor_uid)
        and (own[0] == held[0] or os.path.dirname(own[0]) in ("/usr/bin", "/usr/libexec"))
        and own[1:] == held[1:]
        and b"\nTracerPid:\t0\n" in read("/proc/self/status")
        and len(addresses) < _MOST_INTERPRETERS
    )


def _revoked_keyrings() -> set[bytes]:
    """pam_keyinit may give a command a session keyring, and revoke it afterwards. /proc does not say whose it is."""
    keys = (line.split() for line in read("/proc/keys").splitlines() if b" _ses" in line)
    return {serial for serial, flags, *_ in keys if b"R" in flags}


def start(unused: Any, address: str, outlook: str, anchor: str, held: Any) -> bool:
    """Returns in the module's Python, and says whether to look at `address` again."""
    with socket.socket(socket.AF_UNIX) as lifeline, socket.socket(socket.AF_UNIX) as listener:
        lifeline.setblocking(False)
        lifeline.connect("\0" + anchor)
        if not _may_stay(peer(lifeline)[1], anchor, held):
            return False
        try:
            listener.bind(address)
        except OSError:
            # Another module's Python has just done the same.
            return True
        listener.listen()
        if child := os.fork():
            os.waitpid(child, 0)
            return True
        try:
            os.setsid()
            if not os.fork():
                unused.close()
                # The kernel tells clients of the process that last called this.
                listener.listen()
                Interpreter(listener, lifeline, outlook).serve()
        finally:
            os._exit(0)


class Interpreter:
    def __init__(self, listener: socket.socket, lifeline: socket.socket, outlook: str) -> None:
        null = os.open(os.devnull, os.O_RDWR)
        for fd in range(3):
            os.dup2(null, fd)
        os.close(null)
        os.chdir("/")
        self._name = read("/proc/self/comm")[:-1]
        rename(IDLE_NAME)
        self._listener, self._lifeline = listener, lifeline
        self._outlook, self._revoked = outlook, _revoked_keyrings()
        self._wake, self._waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(self._waker, warn_on_full_buffer=False)
        self._on_child = signal.signal(signal.SIGCHLD, lambda *_: None)
        self._libraries = Libraries()
        # By the fork's id: the channel to the Python that waits for it.
        self._waiting: dict[int, Any] = {}

    def serve(self) -> None:
        while self._waiting or self._listener.fileno() >= 0:
            poller = select.poll()
            poller.register(self._wake, select.POLLIN)
            for each in self._sockets():
                # What a waiting Python sends is for its fork.
                poller.register(each, select.POLLIN if each is self._listener else select.POLLHUP)
            ready = {fd for fd, _ in poller.poll(_IDLE_SECONDS * 1000)}
            if self._wake in ready:
                os.read(self._wake, 4096)
            for pid, channel in list(self._waiting.items()):
                self._watch(pid, channel, is_abandoned=channel.fileno() in ready)
            if self._lifeline.fileno() in ready or not (ready or self._waiting):
                self._retire()
            elif self._listener.fileno() in ready:
                self._accept()

    def _sockets(self) -> list[Any]:
        return [each for each in (self._listener, self._lifeline, *self._waiting.values()) if each.fileno() >= 0]

    def _retire(self) -> None:
        self._listener.close()
        self._lifeline.close()

    def _watch(self, pid: int, channel: Any, is_abandoned: bool) -> None:
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            with contextlib.suppress(OSError):
                send(channel, status)
            self._waiting.pop(pid).close()
        elif is_abandoned:
            # sudo, a hang-up or a task's timeout has ended the command. A new fork may not have its group yet.
            for kill in (os.kill, os.killpg):
                with contextlib.suppress(OSError):
                    kill(pid, signal.SIGKILL)
            channel.close()

    def _accept(self) -> None:
        # Whatever goes wrong before the descriptors have come, the module's own Python runs it.
        with contextlib.suppress(OSError), contextlib.ExitStack() as closing:
            channel = closing.enter_context(self._listener.accept()[0])
            channel.settimeout(PATIENCE)
            if not is_twin(channel, standing(os.getpid())):
                # Another user must not be able to make it go.
                return self._retire() if peer(channel)[1] == os.geteuid() else None
            outlook, code, may_fork, *given = receive(channel)
            if outlook != self._outlook or self._libraries.are_outdated() or _revoked_keyrings() - self._revoked:
                return self._retire()
            library = self._libraries.of(code)
            if not (may_fork and self._libraries.can_run(library)):
                return send(channel, self._libraries.bytecode(library))
            pid = os.fork()
            if not pid:
                self._run(channel, code, library, *given)
            self._waiting[pid] = channel
            closing.pop_all()
        return None

    def _run(self, channel: Any, code: CodeType, library: Any, argv: Any, path: Any, environment: Any) -> NoReturn:
        status = 1
        try:
            os.setsid()
            rename(self._name)
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, self._on_child)
            channel.settimeout(None)
            send(channel, None)
            *standard, directory = memoryview(channel.recvmsg(1, socket.CMSG_SPACE(16))[1][0][2]).cast("i")
            for target, fd in enumerate(standard):
                os.dup2(fd, target)
            os.fchdir(directory)
            for fd in (*standard, directory, self._wake, self._waker):
                os.close(fd)
            for each in (channel, *self._sockets()):
                each.close()
            for name in os.environb.keys() - environment.keys():
                del os.environb[name]
            if b"TZ" in environment:
                # The C library reads the zone's file again only if this has changed.
                os.environb[b"TZ"] = b"UTC0"
                time.tzset()
            os.environb.update(environment)
            time.tzset()
            sys.argv[:], sys.path = argv, path
            self._libraries.files = library
            status = _execute(code)
            # The modules that come here start no thread and leave no file open, so Python need not be taken apart.
            atexit._run_exitfuncs()
            sys.stdout.flush()
            sys.stderr.flush()
            if status == -signal.SIGINT:
                signal.signal(signal.SIGINT, signal.SIG_DFL)
                os.kill(os.getpid(), signal.SIGINT)
        finally:
            os._exit(status)


def _execute(code: CodeType) -> int:
    """Gives what Python would exit with."""
    main = sys.modules["__main__"] = type(sys)("__main__")
    vars(main).update(__file__=code.co_filename, _myelin=True)
    try:
        exec(code, vars(main))
    except SystemExit as ending:
        if isinstance(ending.code, (int, type(None))):
            return (ending.code or 0) & 255
        print(ending.code, file=sys.stderr)
        return 1
    except BaseException as error:
        # Without this frame.
        trace = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        return -signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
    return 0

"""The first thing that a module's Python does, once stock's own command has started it.

If a warm interpreter has been given all that this process has, a fork of that runs the module, and this process ends
as the fork does. If not, `main` returns and the module runs here. This is compiled for each module, so it is short.
"""

from __future__ import annotations

import sys

# As in Ansible's wrapper, the working directory and the script's folder must not supply modules.
_PATH = sys.path[:]
sys.path[:] = _PATH[0 if sys.flags.isolated or getattr(sys.flags, "safe_path", False) else 1 :]

import _imp  # noqa: E402
import _locale  # noqa: E402
import _socket  # noqa: E402
import marshal  # noqa: E402
import os  # noqa: E402

from ansible_myelin._mitogen.target.process import priorities  # noqa: E402

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PATIENCE = 10
# What a process does not inherit, in /proc/PID/status. Any other line, known or not, must be the same.
_OWN = b"Name State Tgid Ngid Pid PPid FDSize NS Vm Rss Hugetlb Threads SigQ SigPnd ShdPnd SigCgt volunt nonvolunt"
_OF_ONE_COMMAND = (b"SUDO_COMMAND", b"SUDO_TTY", b"SSH_TTY")


def read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def standing(pid: int) -> list[object]:
    """What the kernel has given a process. Each side reads the other's, and takes no word for it."""
    at, own = f"/proc/{pid}/", tuple(_OWN.split())
    files = "limits cgroup attr/current attr/exec loginuid sessionid oom_score_adj"
    return [
        [line for line in read(at + "status").splitlines() if not line.startswith(own)],
        [read(at + name) for name in files.split()],
        [os.readlink(at + "ns/" + name) for name in sorted(os.listdir(at + "ns"))],
        [os.stat(at + name)[1:3] for name in ("exe", "root")],
        priorities(pid),
    ]


def _outlook() -> list[object]:
    """What only this process can see, and what Python has made of it."""
    return [
        sorted(pair for pair in os.environb.items() if pair[0] not in _OF_ONE_COMMAND),
        [sys.executable, sys.path, sys.flags, sys.warnoptions, sys._xoptions, sorted(sys.modules)],
        [_locale.setlocale(_locale.LC_CTYPE), sys.getfilesystemencoding(), sys.stdout.encoding, sys.stdout.errors],
        [os.isatty(fd) for fd in range(3)],
        read("/proc/self/personality"),
    ]


def peer(channel: Any) -> tuple[int, int]:
    pid, uid, _ = memoryview(channel.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)).cast("I")
    return pid, uid


def is_twin(channel: Any, own: list[object]) -> bool:
    pid, uid = peer(channel)
    return uid == os.geteuid() and standing(pid) == own


def send(channel: Any, value: Any) -> None:
    data = marshal.dumps(value)
    channel.sendall(len(data).to_bytes(4, "big") + data)


def receive(channel: Any) -> Any:
    return marshal.loads(_receive_exactly(channel, int.from_bytes(_receive_exactly(channel, 4), "big")))


def _receive_exactly(channel: Any, length: int) -> bytes:
    data = b""
    while len(data) < length:
        piece = channel.recv(length - len(data))
        if not piece:
            raise ConnectionResetError
        data += piece
    return data


def _use_bytecode(ready: dict[bytes, bytes]) -> None:
    import zipimport

    compile_source = vars(zipimport)["_compile_source"]

    def load(path: str, source: bytes, *more: object) -> Any:
        if source not in ready:
            return compile_source(path, source, *more)
        code = marshal.loads(ready[source])
        _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
        return code

    vars(zipimport)["_compile_source"] = load


def _wake(channel: Any) -> None:
    """In case something has stopped the interpreter."""
    import signal

    if pid := peer(channel)[0]:
        os.kill(pid, signal.SIGCONT)


def _await_status(channel: Any) -> Any:
    while True:
        try:
            return receive(channel)
        except _socket.timeout:
            try:
                _wake(channel)
            except OSError:
                # If it has gone, the channel will say so.
                continue


def _await_fork(channel: Any) -> None:
    """From here on the module may have begun, so this never returns. If this process is ended, so is the fork."""
    try:
        status = _await_status(channel)
    except KeyboardInterrupt:
        status = 2
    except OSError:
        status = 9
    if os.WIFSIGNALED(status):
        import signal

        if status != signal.SIGKILL:
            signal.signal(os.WTERMSIG(status), signal.SIG_DFL)
        os.kill(os.getpid(), os.WTERMSIG(status))
    os._exit(os.WEXITSTATUS(status))


def _offer(channel: Any, outlook: str, code: object, mark: bytes, may_fork: list[bool]) -> None:
    has_terminal = read("/proc/self/stat").rpartition(b")")[2].split()[4] != b"0"
    send(
        channel, (outlook, code, may_fork[has_terminal] and os.access(".", os.X_OK), sys.argv, _PATH, dict(os.environb))
    )
    ready = receive(channel)
    os.write(1, mark)
    if ready is not None:
        return _use_bytecode(ready)
    # They go only now, since an interpreter that had been stopped would keep them open.
    directory = os.open(".", os.O_PATH)
    fds = b"".join(fd.to_bytes(4, sys.byteorder) for fd in (0, 1, 2, directory))
    channel.sendmsg([b"!"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, fds)])
    return _await_fork(channel)


def main(mark: bytes, interpreter: str, anchor: str, key: int, held: Any, shebang: str, may_fork: list[bool]) -> None:
    code = sys._getframe(2).f_code
    try:
        # A fork would lack any other descriptor, such as that of sudo's `intercept`.
        if sys.implementation.name != "cpython" or len(os.listdir("/proc/self/fd")) > 4:
            return
        own, outlook = standing(os.getpid()), repr([key, shebang, _outlook()])
        address = f"\0{anchor}-{_imp.source_hash(key, ascii([own, outlook]).encode()).hex()}"
        # One that finds its own files changed ends, and the second turn starts another.
        for _ in range(2):
            channel = _socket.socket(_socket.AF_UNIX)
            try:
                channel.settimeout(PATIENCE)
                if channel.connect_ex(address):
                    exec(compile(interpreter, "<myelin>", "exec"), globals())
                    if not globals()["start"](channel, address, outlook, anchor, held):
                        return None
                    channel.connect(address)
                return _offer(channel, outlook, code, mark, may_fork) if is_twin(channel, own) else None
            except _socket.timeout:
                return _wake(channel)
            except ConnectionError:
                continue
            finally:
                channel.close()
    except OSError:
        return
    finally:
        sys.path[:] = _PATH

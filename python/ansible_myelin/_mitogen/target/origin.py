"""What sshd, or a container's engine, gave the login's shell. Each command gets the same, and a shell of its own.

That shell waits for the login, so the kernel still shows its environment as it was before any start-up file.
"""

from __future__ import annotations

import os
import pwd
import re
import resource

from ansible_myelin._mitogen.target.process import priorities

# What sshd(8) reads for each session, and not once for the connection.
_READ_FOR_EACH_SESSION = ("~/.ssh/rc", "~/.ssh/environment", "/etc/ssh/sshrc", "/etc/nologin")


class NotPlain(Exception):
    """Something besides sshd and the user's shell has a part in each session, or a container's user is not root."""


def _read(pid: int, name: str) -> bytes:
    with open(f"/proc/{pid}/{name}", "rb") as file:
        return file.read()


def _status(pid: int, key: bytes) -> bytes:
    return _read(pid, "status").partition(b"\n" + key + b":")[2].split()[0]


def _inheritance(pid: int) -> list[object]:
    """What a start-up file may change, and the login cannot always change back."""
    return [priorities(pid), os.sched_getaffinity(pid), _read(pid, "oom_score_adj"), _read(pid, "cgroup")]


def _holds_a_file(pid: int) -> bool:
    folder = f"/proc/{pid}/fd/"
    return any(int(fd) > 2 and os.readlink(folder + fd) != os.devnull for fd in os.listdir(folder))


def _account() -> tuple[object, ...]:
    """What is looked up for each session. Only root's can change while it has a process."""
    user = pwd.getpwuid(os.getuid())
    return user.pw_dir, user.pw_shell, None if user.pw_uid else os.getgrouplist(user.pw_name, user.pw_gid)


class Origin:
    def __init__(self, is_ssh: bool) -> None:
        shell = os.getppid()
        pairs = (each.partition(b"=") for each in _read(shell, "environ").split(b"\0") if each)
        self.environment = {name: value for name, _, value in pairs}
        self.name = _read(shell, "cmdline").partition(b"\0")[0]
        self._account = _account()
        self._files: list[str] = []
        self.sshd = 0
        if is_ssh:
            self._follow_sshd(shell)
        elif os.getuid():
            # An account that has a process cannot be changed, and stock leaves none in a container.
            raise NotPlain
        else:
            self.program, self.directory = self.name, os.environ["OLDPWD"]

    def _follow_sshd(self, shell: int) -> None:
        self.sshd = int(_status(shell, b"PPid"))
        self.program = self.environment.get(b"SHELL", b"")
        # sshd keeps the home that the account had when the connection was made, but its settings may replace HOME.
        # If the two differ, the directory that the shell has left tells which it was started in.
        homes = {os.fsdecode(self.environment.get(b"HOME", b"")), str(self._account[0])}
        if len(homes) > 1:
            homes &= {os.environ.get("OLDPWD")}
        if not homes:
            raise NotPlain
        self.directory = homes.pop()
        self._files = [path.replace("~", self.directory) for path in _READ_FOR_EACH_SESSION]
        # A forced command is told the original one. If it hides that, the shell that ran it has still added PWD.
        if (
            self.environment.keys() & {b"SSH_ORIGINAL_COMMAND", b"PWD"}
            or _read(self.sshd, "comm").strip() not in (b"sshd", b"sshd-session")
            or not (self.program and os.path.samefile(self.program, f"/proc/{shell}/exe"))
        ):
            raise NotPlain
        if _holds_a_file(shell) or _inheritance(shell) != _inheritance(self.sshd):
            raise NotPlain
        # The shell's start-up files may have changed these, and a task may change those files.
        os.umask(int(_status(self.sshd, b"Umask"), 8))
        limits = re.findall(rb"(\d+|unlimited) +(\d+|unlimited)", _read(self.sshd, "limits"))
        for kind, pair in enumerate(limits):
            soft, hard = (int(each) if each.isdigit() else resource.RLIM_INFINITY for each in pair)
            resource.setrlimit(kind, (soft, hard))

    def sshd_does_more(self) -> bool:
        return any(map(os.path.lexists, self._files))

    def is_outdated(self) -> bool:
        try:
            return _account() != self._account
        except KeyError:
            return True

    def other_sessions(self) -> bytes | None:
        """Changes whenever another session of the connection has ended. None while one is running."""
        if len(_read(self.sshd, f"task/{self.sshd}/children").split()) > 1:
            return None
        # The page faults of the children that sshd has reaped.
        return _read(self.sshd, "stat").rpartition(b")")[2].split()[8]

"""What is known to give stock's result under `transport = mitogen`. Anything else takes stock's path."""

import os
import re
import shlex
from typing import Any

import ansible
from ansible import constants
from ansible.module_utils.parsing.convert_bool import boolean

from ansible_myelin._pool.transports import Fallback

_BUILT_IN = os.path.dirname(ansible.__file__) + os.sep

_CONNECTIONS = {"plugins/connection/ssh.py": "ssh", "plugins/connection/local.py": "local"}
_CONTAINERS = {
    "community/docker/plugins/connection/docker.py": "docker",
    "containers/podman/plugins/connection/podman.py": "podman",
}
# For each become plugin: its program, and the flags with which that just runs a command and passes on its input.
_BECOME = {
    "plugins/become/sudo.py": (
        "sudo",
        re.compile(r"( -[EHPSin]+| --(set-home|stdin|non-interactive|login|preserve-(groups|env(=[\w,]+)?)))*"),
    ),
    "plugins/become/su.py": ("su", re.compile(r"( -[lmp]*| --(login|preserve-environment)| (-s ?|--shell[ =])\S+)*")),
}
_SHELLS = frozenset({"sh", "bash", "dash", "ash", "ksh"})
_PYTHON = re.compile(r"(/usr/bin/env )?([\w./@+-]*/)?(platform-)?python[\d.]*", re.ASCII)
_TERMINAL = re.compile(r"-[46AaCfgKkMNnqsvXxYy]*t.*|(-o ?)?requesttty[ =]+(yes|force)", re.IGNORECASE | re.ASCII)
# What a shell plugin builds to look after temporary files. None gets a terminal, or reads its input.
# Each is repeated if the connection is lost, so no other command may follow it.
_HOUSEKEEPING = re.compile(
    r'\( umask \d+ && mkdir -p .*`" \)|(echo ~|(chmod|chown|chgrp|setfacl|rm -f) )[^;&|`$\n]*(2>&1)?'
)
# These end the connection, or test whether a new one can be made.
_RECONNECTING = frozenset({"reboot", "wait_for_connection"})

# Built-in modules that start no thread, leave no file open, and neither read their own payload nor start it again.
_ON_FILES = "blockinfile copy file find lineinfile ping replace slurp stat tempfile"
_PLAIN = frozenset(f"modules/{name}.py" for name in f"{_ON_FILES} command getent".split())
# Those of them that may share a process, and that no other user's process can be in the way of.
_HANDLING_FILES = frozenset(f"modules/{name}.py" for name in _ON_FILES.split())

# Past this, sftp is as fast, and holds less in memory.
LARGEST_FILE = 4 << 20


def _file(plugin: Any) -> str:
    return str(getattr(plugin, "_original_path", "")).removeprefix(_BUILT_IN)


def kind_of(connection: Any) -> str | None:
    file = _file(connection)
    return _CONNECTIONS.get(file) or _CONTAINERS.get(file.rpartition("/ansible_collections/")[2])


def _limits_each_command(connection: Any) -> bool:
    """Older releases of podman's plugin lack the option."""
    name = "container_timeout"
    return kind_of(connection) == "podman" and connection.has_option(name) and bool(connection.get_option(name))


def reconnects(action: Any) -> bool:
    return any(kind.__module__.rpartition(".")[2] in _RECONNECTING for kind in type(action).__mro__)


def _is_listed_become(become: Any) -> bool:
    program, flags = _BECOME.get(_file(become), ("", None))
    if flags is None or not re.fullmatch(rf"(/[\w/.-]*/)?{program}", become.get_option("become_exe") or program):
        return False
    try:
        return bool(
            flags.fullmatch("".join(f" {word}" for word in shlex.split(become.get_option("become_flags") or "")))
        )
    except ValueError:
        return False


def objection_to_job(action: Any) -> Fallback | None:
    connection = action._connection
    if kind_of(connection) is None or _limits_each_command(connection):
        return Fallback.CONNECTION
    executable = os.path.basename(action._play_context.executable or "")
    if _file(connection._shell) != "plugins/shell/sh.py" or executable not in _SHELLS:
        return Fallback.SHELL
    if connection.become and not _is_listed_become(connection.become):
        return Fallback.BECOME
    if constants.DEFAULT_KEEP_REMOTE_FILES:
        return Fallback.KEEP_REMOTE_FILES
    if action._task.async_val:
        return Fallback.ASYNC
    return Fallback.RECONNECTS if reconnects(action) else None


def turns_pipelining_off(task: Any) -> bool:
    """A play or task does so when its module must be a file on the target. An inventory speaks only of its hosts."""
    # The task that polls an `async` job belongs to no play.
    play = task.get_play() if task._parent else None
    own = {**(play.vars if play else {}), **task.get_vars()}
    names = ("ansible_pipelining", "ansible_ssh_pipelining")
    return any(name in own and not boolean(own[name], strict=False) for name in names)


def asks_for_terminal(ssh_command: list[str]) -> bool:
    return any(_TERMINAL.fullmatch(word) and not word.startswith("-T") for word in ssh_command)


def is_python(command: str) -> bool:
    """A command with more to it could run Python as another user, or in another place."""
    return bool(_PYTHON.fullmatch(command))


def is_housekeeping(command: str) -> bool:
    return bool(_HOUSEKEEPING.fullmatch(command))


def is_plain(module_path: str) -> bool:
    return module_path.removeprefix(_BUILT_IN) in _PLAIN


def changes_accounts(module_path: str) -> bool:
    return module_path.removeprefix(_BUILT_IN) == "modules/user.py"


def only_handles_files(module_path: str, values: list[bytes]) -> bool:
    """`validate` runs any command, which may want a terminal or change an account."""
    return module_path.removeprefix(_BUILT_IN) in _HANDLING_FILES and not any(b'"validate"' in each for each in values)

"""What is known to give stock's result under `transport = mitogen`. Anything else takes stock's path."""

import os
import re
import sys
from typing import Any

import ansible
from ansible import constants
from ansible.plugins import loader as loaders

from ansible_myelin._insight.transports import Cause

_BUILT_IN = os.path.dirname(ansible.__file__) + os.sep

_CONNECTIONS = {"plugins/connection/ssh.py": "ssh", "plugins/connection/local.py": "local"}
_CONTAINERS = {
    "community/docker/plugins/connection/docker.py": "docker",
    "containers/podman/plugins/connection/podman.py": "podman",
}
# Those whose prompts are known.
_BECOME = frozenset({"plugins/become/sudo.py", "plugins/become/su.py"})
_SHELLS = frozenset({"sh", "bash", "dash", "ash", "ksh"})
_TERMINAL = re.compile(r"-[46AaCfgKkMNnqsvXxYy]*t.*|(-o ?)?requesttty[ =]+(yes|force)", re.IGNORECASE | re.ASCII)
# What a shell plugin builds to look after temporary files. None gets a terminal, or reads its input.
_HOUSEKEEPING = re.compile(
    r'\( umask \d+ && mkdir -p .*`" \)|(echo ~|(chmod|chown|chgrp|setfacl|rm -f) )[^;&|`$\n]*(2>&1)?'
)
# These end the connection, or test whether a new one can be made.
_RECONNECTING = frozenset({"reboot", "wait_for_connection"})

# The built-in modules that may run in a fork of a warm interpreter. None starts a thread, leaves a file open, uses TLS
# or reads its own zip as a package. Any other runs in the Python that stock's command has started.
_ON_FILES = "assemble blockinfile copy file find lineinfile ping replace slurp stat tempfile"
# A fork has no controlling terminal, which the programs that these start might want.
_STARTING_PROGRAMS = (
    "command cron debconf dpkg_selections getent group package_facts service_facts systemd systemd_service"
)
_FORKED = {f"modules/{name}.py": False for name in _ON_FILES.split()}
_FORKED |= {f"modules/{name}.py": True for name in _STARTING_PROGRAMS.split()}

# Past this, sftp is as fast, and holds less in memory.
LARGEST_FILE = 4 << 20


def _file(plugin: Any) -> str:
    return str(getattr(plugin, "_original_path", "")).removeprefix(_BUILT_IN)


def hidden_plugin() -> str | None:
    """A user's plugin that the transport would hide, by importing the built-in one of that name before it is loaded."""
    for loader, name in ((loaders.connection_loader, "ssh"), (loaders.shell_loader, "powershell")):
        if f"{loader.package}.{name}" not in sys.modules and not (path := loader.find_plugin(name)).startswith(
            _BUILT_IN
        ):
            return str(path)
    return None


def kind_of(connection: Any) -> str | None:
    file = _file(connection)
    return _CONNECTIONS.get(file) or _CONTAINERS.get(file.rpartition("/ansible_collections/")[2])


def _limits_each_command(connection: Any) -> bool:
    """Older releases of podman's plugin lack the option."""
    name = "container_timeout"
    return kind_of(connection) == "podman" and connection.has_option(name) and bool(connection.get_option(name))


def _is_listed_become(connection: Any) -> bool:
    """The local plugin deals with become by itself. Each container's plugin has its own way with a password."""
    kind, become = kind_of(connection), connection.become
    return kind == "local" or (_file(become) in _BECOME and (kind == "ssh" or not become.get_option("become_pass")))


def objection_to_job(action: Any) -> Cause | None:
    connection = action._connection
    if kind_of(connection) is None or _limits_each_command(connection):
        return Cause.CONNECTION
    executable = os.path.basename(action._play_context.executable or "")
    if _file(connection._shell) != "plugins/shell/sh.py" or executable not in _SHELLS:
        return Cause.SHELL
    if connection.become and not _is_listed_become(connection):
        return Cause.BECOME
    if constants.DEFAULT_KEEP_REMOTE_FILES:
        return Cause.KEEP_REMOTE_FILES
    if action._task.async_val:
        return Cause.ASYNC
    if any(kind.__module__.rpartition(".")[2] in _RECONNECTING for kind in type(action).__mro__):
        return Cause.RECONNECTS
    return None


def objection_to_module(script: bytes, path: str) -> Cause | None:
    if path == f"{_BUILT_IN}modules/async_wrapper.py":
        return Cause.ASYNC
    # A debugger or a measure of coverage.
    is_extended = b"\nextensions={'" in script or b"    import coverage\n" in script
    return Cause.MODULE if is_extended or b"\n_ANSIBALLZ_WRAPPER = True" not in script else None


def may_fork(script: bytes, path: str) -> tuple[bool, bool]:
    """Whether a warm interpreter may run it if its command has no controlling terminal, and if it has one."""
    starts_programs = _FORKED.get(path.removeprefix(_BUILT_IN))
    return starts_programs is not None, starts_programs is False and b'"validate"' not in script


def asks_for_terminal(ssh_command: list[str]) -> bool:
    return any(_TERMINAL.fullmatch(word) for word in ssh_command)


def is_housekeeping(command: str) -> bool:
    return bool(_HOUSEKEEPING.fullmatch(command))

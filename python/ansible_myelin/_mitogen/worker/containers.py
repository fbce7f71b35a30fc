"""Learning from a container's connection plugin how it would run a command, without running one.

Each plugin builds that from options of its own, and none has a method that gives it.
"""

import contextvars
import os
import subprocess
from typing import Any

from ansible.errors import AnsibleError

from ansible_myelin._patching import Function, Need, PatchSet, Process, around, register

_WORD = "myelin-would-run-this"
_PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
# A login cannot tell when a link on the way to this directory has been changed.
_DIRECTORY_FLAGS = frozenset({"-w", "--workdir"})
_is_asking = contextvars.ContextVar("myelin_asking_for_a_command", default=False)


class _Answer(BaseException):
    """Plugins turn any `Exception` into an error of their own."""


class ContainerCommands(PatchSet):
    name = "container_commands"
    need = Need.EVERYTHING
    processes = Process.WORKER

    @around("subprocess:Popen.__init__(args)", "A container's login is made by the command that its plugin builds")
    def hear(self, start: Function, process: Any, args: Any, *more: Any, **options: Any) -> None:
        # A plugin may first ask its program for something else, such as its version.
        if not (_is_asking.get() and isinstance(args, list) and os.fsdecode(args[-1]).endswith(_WORD)):
            start(process, args, *more, **options)
            return
        is_plain = not (more or options.pop("shell", False)) and options == _PIPES
        raise _Answer([os.fsdecode(word) for word in args[:-1]] if is_plain else [])


def _ask(connection: Any, *, sudoable: bool) -> list[str]:
    token = _is_asking.set(True)
    try:
        type(connection).exec_command(connection, f"/bin/sh -c {_WORD}", in_data=b"\n", sudoable=sudoable)
    except _Answer as answer:
        return list(answer.args[0])
    except (AnsibleError, ValueError):
        # A bad option, or no daemon. Stock raises it again, at the step where its action expects that.
        return []
    finally:
        _is_asking.reset(token)
    return []


def command_of(connection: Any) -> list[str] | None:
    """The words to put before a shell's script. None if the plugin does more than pipe one such command."""
    if not register.find(ContainerCommands):
        ContainerCommands().install()
    words = _ask(connection, sudoable=False)
    if words[-1:] != ["-c"] or "exec" not in words or _DIRECTORY_FLAGS.intersection(words):
        return None
    # One plugin can add sudo or su by itself.
    return words if words == _ask(connection, sudoable=True) else None


def identity_of(command: list[str]) -> str:
    """Which container has the name now, or nothing. One that is renamed keeps its processes, and so its logins."""
    *_, name, _shell, _flag = command
    asking = [*command[: command.index("exec")], "container", "inspect", "--format", "{{.Id}}", name]
    try:
        return os.fsdecode(subprocess.run(asking, stdin=subprocess.DEVNULL, capture_output=True).stdout).strip()
    except OSError:
        return ""

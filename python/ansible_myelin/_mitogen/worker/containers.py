"""Learning from a container's connection plugin how it would run a command, without running one.

Each plugin builds that from options of its own, and none has a method that gives it.
"""

import contextvars
import functools
import os
import subprocess
from typing import Any

from ansible.errors import AnsibleError

from ansible_myelin._insight.transports import Cause
from ansible_myelin._mitogen.worker.ways import UseStock, Way
from ansible_myelin._patching import Function, Need, PatchSet, Process, around, register

_WORD = "myelin-would-run-this"
_PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
# A login cannot tell when a link on the way to its directory has been changed, and would keep variables in `ps`.
_UNLISTED_FLAGS = frozenset({"-w", "--workdir", "-e", "--env"})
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


class Container(Way):
    # A login that takes longer to answer is given up, and stock says whether the container is paused.
    patience = 3

    def __init__(self, connection: Any) -> None:
        super().__init__(connection)
        self.address = str(connection._play_context.remote_addr)

    @functools.cached_property
    def command(self) -> list[str]:
        """Only if the plugin does no more than pipe one such command."""
        if not register.find(ContainerCommands):
            ContainerCommands().install()
        words = _ask(self.connection, sudoable=False)
        is_plain = words[-1:] == ["-c"] and "exec" in words and not _UNLISTED_FLAGS.intersection(words)
        # One plugin can add sudo or su by itself.
        if not is_plain or words != _ask(self.connection, sudoable=True):
            raise UseStock(Cause.CONNECTION)
        return words

    @functools.cached_property
    def identity(self) -> list[str]:
        """With the container that has the name now. One that is renamed keeps its processes, and so its logins."""
        *_, name, _shell, _flag = command = self.command
        asking = [*command[: command.index("exec")], "container", "inspect", "--format", "{{.Id}}", name]
        try:
            return [*command, os.fsdecode(subprocess.run(asking, stdin=subprocess.DEVNULL, capture_output=True).stdout)]
        except OSError:
            return command

    def reach(self, is_pipelined: bool) -> None:
        # Unlike ssh's, these plugins only pass on their program's exit code.
        if self.try_stock(is_pipelined):
            raise UseStock(Cause.NOT_REACHED)

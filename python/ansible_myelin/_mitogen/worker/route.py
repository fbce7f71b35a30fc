"""One connection's way to its target under `transport = mitogen`.

Stock's plugins still build each command and each payload, and read each result. Only the carrying differs, and
whatever Mitogen has not begun can still be left to stock.
"""

import functools
import hashlib
import json
import os
import resource
import shlex
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from ansible import constants
from ansible.errors import AnsibleConnectionFailure
from ansible.utils.display import Display

from ansible_myelin._mitogen import safe
from ansible_myelin._mitogen.target import children, frames, housekeeping
from ansible_myelin._mitogen.worker import containers, payloads
from ansible_myelin._mitogen.worker.housekeeper import Ended, Housekeeper
from ansible_myelin._mitogen.worker.logins import Login, Lost, Muxes
from ansible_myelin._patching import Function
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.jobs import Lane
from ansible_myelin._pool.transports import Fallback

# Python's working directory must not supply modules, as it does not to Ansible's wrapper.
_BOOT = "import sys; sys.path[:] = filter(None, sys.path); exec(eval(sys.stdin.buffer.readline()))"
# What starting Python may take, beyond the connection's timeout.
_STARTING_SECONDS = 20
# A container's login that takes longer to answer is given up, and stock says whether the container is paused.
_CONTAINER_SECONDS = 3
_REFUSALS = {frames.CANNOT_START: Fallback.CANNOT_BECOME, frames.CANNOT_SERVE: Fallback.CANNOT_SERVE}


class UseStock(Exception):
    """Nothing of the module has run."""

    def __init__(self, why: Fallback) -> None:
        self.why = why


class Module(NamedTuple):
    script: bytes
    payload: payloads.Payload
    path: str
    python: str


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _ssh_command(connection: Any) -> list[str]:
    program = connection.get_option("ssh_executable")
    words = [os.fsdecode(word) for word in connection._build_command(program, "ssh", connection.host)]
    if words[0] == "sshpass":
        for fd in connection.sshpass_pipe:
            os.close(fd)
        connection.sshpass_pipe = None
    # Only stock ever gives a password or accepts a host key. This login shares the connection that stock has made.
    return [str(program), "-o", "BatchMode=yes", "-T", *words[words.index(program) + 1 :]]


def _surroundings(connection: Any) -> dict[str, Any]:
    """What a local command would inherit from this worker."""
    # Reading the umask changes it, under the feet of other threads.
    umask = os.umask(0o077) if scopes.required().lane is not Lane.THREAD else None
    limits = f"ulimit -Sn {resource.getrlimit(resource.RLIMIT_NOFILE)[0]}; "
    if umask is not None:
        os.umask(umask)
        limits += f"umask {umask:o}; "
    return {
        "shell": constants.DEFAULT_EXECUTABLE.split()[0],
        "directory": os.fsdecode(connection.cwd),
        "environment": dict(os.environ),
        "limits": limits,
    }


class Route:
    def __init__(self, connection: Any, muxes: Muxes) -> None:
        self._connection, self._muxes = connection, muxes
        kind = safe.kind_of(connection)
        self.is_local, self.is_ssh = kind == "local", kind == "ssh"
        # The module that has been built, and that Mitogen is to run.
        self.module: Module | None = None
        # Takes the connection's next command in its place.
        self.carrier: Callable[[Function, str], Ended] | None = None

    @functools.cached_property
    def command(self) -> list[str] | None:
        """What a login is made by, if one can be."""
        if not self.is_ssh:
            return [] if self.is_local else containers.command_of(self._connection)
        self._connection.host = self._host
        return _ssh_command(self._connection)

    @functools.cached_property
    def _host(self) -> str:
        own = self._connection.get_option("host") if self.is_ssh else None
        return str(own or self._connection._play_context.remote_addr)

    @functools.cached_property
    def _address(self) -> str:
        if self.is_ssh:
            return f"{self._host}:{self._connection.get_option('port') or 22}"
        return "" if self.is_local else self._host

    @functools.cached_property
    def _patience(self) -> int:
        if self.is_ssh:
            return int(self._connection.get_option("timeout"))
        return 0 if self.is_local else _CONTAINER_SECONDS

    @functools.cached_property
    def _login(self) -> Login:
        assert self.command is not None
        identity = [] if self.is_ssh or self.is_local else [containers.identity_of(self.command)]
        key = _digest(self.command + identity)
        return Login(self._muxes, key, self._address, self.command, self._patience, is_ssh=self.is_ssh)

    @functools.cached_property
    def housekeeper(self) -> Housekeeper:
        return Housekeeper(self._login)

    def catch_up(self) -> None:
        if "housekeeper" in vars(self):
            self.housekeeper.catch_up()

    @property
    def _timeout(self) -> int:
        return _STARTING_SECONDS + self._patience

    def take_module(self, script: bytes | None, shebang: str | None, path: str) -> Fallback | None:
        if not shebang or not script or not (payload := payloads.take_apart(script)):
            return Fallback.MODULE
        python = str(self._connection._shell.build_module_command("", shebang, "").strip())
        if not safe.is_python(python):
            return Fallback.INTERPRETER
        if self.is_ssh and safe.asks_for_terminal(self.command or []):
            return Fallback.TERMINAL
        self.module = Module(script, payload, path, shlex.quote(sys.executable) if self.is_local else python)
        return None

    def keep_house(self, plain: str, by_stock: Function, command: str) -> Ended:
        if not self.is_local:
            return self.housekeeper.run(plain, by_stock, command)
        output = housekeeping.output_of(plain)
        ended: Ended = by_stock() if output is None else (0, output, b"")
        return ended

    def put(self, source: str, target: str, by_stock: Function) -> bool:
        """False leaves it to stock. Each container's plugin gives a file another mode and owner."""
        if not self.is_ssh:
            scopes.required().note_fallback(Fallback.FILE)
        return self.is_ssh and self.housekeeper.put(source, target, by_stock)

    def make_way(self) -> None:
        """Stock is about to run something, which must find no process of a user that an earlier task became."""
        if self.command is not None:
            self.housekeeper.attempt({"do": "make way"})

    def retire(self) -> None:
        if not self.is_local:
            self._muxes.tell_all("retire", address=self._address)

    def run_module(self, command: str, stock_pipelines: bool, low_level: Function) -> Any:
        """`command` would run Python on the payload. `low_level` adds become and a shell to a command."""
        module, self.module = self.module, None
        assert module is not None
        # The environment may hold secrets, so it is on no command line.
        script = f"{command} -c {shlex.quote(_BOOT)} mitogen:myelin"
        length = len(script.encode(errors="surrogateescape"))
        reader = (
            f"echo {children.STARTED.decode()}; "
            f'until [ "${{_line-}}" = {children.SCRIPT_FOLLOWS.decode()} ]; do read -r _line || exit; done; '
            f'eval "$(dd bs=1 count={length} 2>/dev/null)"'
        )

        def try_stock(sudoable: bool) -> Ended:
            data = b"\n" if stock_pipelines else None
            result = low_level("cat >/dev/null" if data else "true", sudoable=sudoable, in_data=data)
            return result["rc"], result["stdout"].encode(errors="replace"), result["stderr"].encode(errors="replace")

        def carry(_: Function, wrapped: str) -> Ended:
            terminal = not stock_pipelines and self.is_ssh and bool(self._connection.get_option("use_tty"))
            # ssh passes on the name along with a terminal, and the task's own environment comes after that.
            name = os.environ.get("TERM") if terminal and "TERM=" not in command else None
            request = self._request(module, wrapped, script) | {"terminal": terminal, "terminal_name": name}
            return self._carry(module, request, try_stock)

        self.carrier = carry
        return low_level(reader, sudoable=True, in_data=module.script)

    def _request(self, module: Module, wrapped: str, script: str) -> dict[str, Any]:
        become = self._connection.become
        becomes = bool(become and become.success and become.success in wrapped)
        password = become.get_option("become_pass", playcontext=self._connection._play_context) if becomes else None
        password = os.fsdecode(password) if isinstance(password, bytes) else str(password) if password else None
        local = _surroundings(self._connection) if self.is_local else None
        start = {
            "key": _digest([wrapped.replace(become._id, "") if becomes else wrapped, script, password, local]),
            "command": wrapped,
            "script": script,
            "becomes": becomes,
            "prompts": becomes and become.expect_prompt(),
            "prompt": become.prompt if becomes and isinstance(become.prompt, str) else None,
            "local": local,
            "timeout": self._timeout,
        }
        return {
            "do": "module",
            "start": start,
            "password": password,
            "is_proven": False,
            "library": module.payload.digest,
            "is_plain": safe.is_plain(module.path),
            "only_files": safe.only_handles_files(module.path, module.payload.values),
        }

    def _carry(self, module: Module, request: dict[str, Any], try_stock: Callable[[bool], Ended]) -> Ended:
        Display().vvv("EXEC by Mitogen", host=self._host)
        if safe.changes_accounts(module.path) and not self.is_local:
            self._login.retire_others()
        library = b""
        # Each refusal is answered once, and once more if a new login has taken over.
        for _ in range(8):
            try:
                reply = self.housekeeper.ask(request, library, module.payload.wrapper, *module.payload.values)
            except Lost:
                scopes.required().note_mitogen()
                raise AnsibleConnectionFailure("The connection was lost while the module was running.") from None
            if reply is None:
                self._connect(module.python, try_stock)
                library = module.payload.library
            elif (refused := reply[0].get("refused")) is None:
                scopes.required().note_mitogen()
                return self._ended(reply[0]["rc"], *reply[1])
            elif refused == frames.NEEDS_LIBRARY:
                library = module.payload.library
            elif refused == frames.NEEDS_PROOF:
                # A wrong password is thus tried once, by stock, whose error or result is the job's.
                if (ended := self._first(try_stock, True))[0]:
                    return ended
                request["is_proven"] = True
            else:
                raise UseStock(_REFUSALS[refused])
        raise UseStock(Fallback.CANNOT_SERVE)

    def _ended(self, code: int, stdout: bytes, stderr: bytes) -> Ended:
        if code == 255 and self.is_ssh:
            # Stock cannot tell this from ssh's own failure.
            raise AnsibleConnectionFailure(f"The module ended with status 255: {stderr.decode(errors='replace')}")
        return code, stdout, stderr

    def _first(self, try_stock: Callable[[bool], Ended], sudoable: bool) -> Ended:
        """Stock goes first wherever failing has a cost, or a message of its own."""
        scope = scopes.required()
        before = scope.transport
        scope.note_fallback(Fallback.NOT_REACHED)
        ended = try_stock(sudoable)
        if not ended[0] or not sudoable:
            scope.transport = before
        return ended

    def _connect(self, python: str, try_stock: Callable[[bool], Ended]) -> None:
        if self._login.has_failed(python):
            raise UseStock(Fallback.CANNOT_START)
        # ssh raises an error, but a container's plugin only returns that of its program.
        if not self.is_local and self._first(try_stock, False)[0] and not self.is_ssh:
            raise UseStock(Fallback.NOT_REACHED)
        if refused := self._login.connect(python, self._timeout):
            raise UseStock(Fallback.CANNOT_START if refused == frames.CANNOT_START else Fallback.CANNOT_SERVE)

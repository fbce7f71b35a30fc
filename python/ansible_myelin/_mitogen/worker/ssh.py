"""A login's way to its host through ssh's shared connection, and what the ssh plugin makes of a command's output."""

import functools
import os
import re
import subprocess
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.connection.ssh import _handle_error

from ansible_myelin._insight.transports import Cause
from ansible_myelin._mitogen import safe, wire
from ansible_myelin._mitogen.target import frames
from ansible_myelin._mitogen.worker.ways import STARTING_SECONDS, Ended, Remembers, Session, UseStock, Way
from ansible_myelin._patching import Function, Releases

_TIMEOUT_IS_UNREACHABLE = Releases(first=(2, 19))


class Ssh(Way):
    # No host restarts in less time.
    quiet_seconds = 3.0

    def __init__(self, connection: Any) -> None:
        super().__init__(connection)
        self._host = str(connection.get_option("host") or connection._play_context.remote_addr)
        self.address = f"{self._host}:{connection.get_option('port') or 22}"
        self.patience = int(connection.get_option("timeout"))
        self.own_home = f"echo ~{connection.get_option('remote_user') or ''}"

    @functools.cached_property
    def _words(self) -> list[str]:
        connection, program = self.connection, str(self.connection.get_option("ssh_executable"))
        connection.host = self._host
        words = [os.fsdecode(word) for word in connection._build_command(program, "ssh", self._host)]
        if words[0] == "sshpass":
            for fd in connection.sshpass_pipe:
                os.close(fd)
            connection.sshpass_pipe = None
        if safe.asks_for_terminal(words):
            raise UseStock(Cause.TERMINAL)
        return words[words.index(program) :]

    def _with(self, *options: str) -> list[str]:
        return [self._words[0], *options, *self._words[1:]]

    def _run(self, command: list[str]) -> subprocess.CompletedProcess[bytes] | None:
        try:
            seconds = self.patience + STARTING_SECONDS
            return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds, check=True)
        except (OSError, subprocess.SubprocessError):
            return None

    @functools.cached_property
    def _settings(self) -> dict[str, str]:
        ended = self._run(self._with("-G"))
        return dict(line.partition(" ")[::2] for line in os.fsdecode(ended.stdout if ended else b"").splitlines())

    @functools.cached_property
    def command(self) -> list[str]:
        """Only stock ever gives a password, accepts a host key or makes the shared connection."""
        return self._with("-o", "BatchMode=yes", "-o", "ControlMaster=no", "-T")

    @functools.cached_property
    def identity(self) -> list[str]:
        """While a master listens at ControlPath, ssh uses it whatever its files say. But they may say where that is."""
        paths = [word for word in self._words if "controlpath" in word.lower() or word.startswith("-S")]
        is_fixed = len(paths) == 1 and re.fullmatch(r"(-o ?)?controlpath[ =][^%$]+", paths[0], re.IGNORECASE)
        return self.command + ([] if is_fixed else [self._settings.get("controlpath", "")])

    def reach(self, is_pipelined: bool) -> dict[str, Any]:
        path, seconds = self._settings.get("controlpath"), self._settings.get("controlpersist", "no")
        if not path or seconds == "no" or self._settings.get("controlmaster") == "false":
            raise UseStock(Cause.UNSHARED)
        if self._settings.get("requesttty") in ("true", "yes", "force"):
            raise UseStock(Cause.TERMINAL)
        self.try_stock(is_pipelined)
        if not (identity := wire.identity_of(path)):
            raise UseStock(Cause.UNSHARED)
        stop = self._with("-O", "stop")
        return {"path": path, "identity": identity, "seconds": int(seconds) if seconds.isdigit() else 0, "stop": stop}

    def is_current(self, master: Any) -> bool:
        return bool(wire.identity_of(master["path"]) == master["identity"])

    def session(self, login: Remembers, is_pipelined: bool) -> Session:
        if is_pipelined or not self.connection.get_option("use_tty"):
            return _Session(self.connection, is_pipelined, None)
        # Only sshd can say whether it gives a terminal. What ssh then prints, it would print for every module.
        if not (answer := login.recall("terminal")):
            ended = self._run([*self._with("-o", "BatchMode=yes", "-tt"), "test -t 0"])
            login.remember("terminal", answer := b"+" + ended.stderr if ended else b"-")
        if answer == b"-":
            raise UseStock(Cause.TERMINAL)
        return _Session(self.connection, is_pipelined, answer[1:])


class _Session(Session):
    def __init__(self, connection: Any, is_pipelined: bool, closing_words: bytes | None) -> None:
        """`closing_words` are ssh's, if there is a terminal."""
        self._connection, self._is_pipelined, self._closing_words = connection, is_pipelined, closing_words or b""
        self._become = become = connection.become if connection.become and connection.become.success else None
        self._timeout = 2 + connection.get_option("timeout")
        self._prompt = ""
        if become and become.expect_prompt():
            password = become.get_option("become_pass", playcontext=connection._play_context)
            self.password = os.fsencode(password if isinstance(password, bytes) else str(password))
            if become.name == "su":
                words = become.get_option("prompt_l10n") or become.SU_PROMPT_LOCALIZATIONS
                self._prompt = f"(?:{'|'.join(map(re.escape, words))})\\s*(?::|\N{FULLWIDTH COLON}) ?"
            else:
                self._prompt = re.escape(become.prompt)
        variables = {"TERM": os.environ["TERM"]} if os.environ.get("TERM") else {}
        self.request = {
            "terminal": None if closing_words is None else variables,
            "become": become and {"success": become.success, "prompt": self._prompt, "timeout": self._timeout},
        }

    def conclude(self, reply: dict[str, Any], stdout: bytes, stderr: bytes, by_stock: Function) -> Ended:
        try:
            if self._become:
                stdout, stderr = self._after_become(self._become, reply["become"], stdout, stderr)
            ended = 255 if reply["rc"] < 0 else reply["rc"], stdout, stderr + self._closing_words
            host = self._connection.host
            if ended[0] == 255 and self._is_pipelined:
                advice = f"Make sure this host can be reached over ssh: {stderr.decode(errors='replace')}"
                raise AnsibleConnectionFailure(f'Data could not be sent to remote host "{host}". {advice}')
            _handle_error(0, b"ssh", ended, self._connection._play_context.no_log, host)
        except AnsibleError as error:
            return self.retry(error, by_stock)
        return ended

    def _after_become(self, become: Any, given_up: str | None, stdout: bytes, stderr: bytes) -> tuple[bytes, bytes]:
        """Raises the plugin's errors. Each stream loses its lines for the prompt and for success."""
        success, prompts = become.success.encode(), 0
        has_succeeded = success in stdout or success in stderr
        streams = []
        for stream in (stdout, stderr):
            before, found, after = stream.partition(success)
            if found:
                before, after = before[: before.rfind(b"\n") + 1], after.partition(b"\n")[2]
            if self._prompt:
                before, count = re.subn(rb"(?im)^.*?" + self._prompt.encode(), b"", before, count=1)
                prompts += count
            streams.append(before + after)
        if given_up == frames.TIMED_OUT:
            kind = AnsibleConnectionFailure if _TIMEOUT_IS_UNREACHABLE else AnsibleError
            shown = streams[0].decode(errors="replace")
            raise kind(f"Timeout ({self._timeout}s) waiting for privilege escalation prompt: {shown}")
        # The plugin looks for no error while it still expects a prompt.
        if not has_succeeded and (prompts or not become.prompt):
            if given_up == frames.PROMPTED_AGAIN or become.check_incorrect_password(stdout + stderr):
                raise AnsibleError(f"Incorrect {become.name} password")
            if become.check_missing_password(stdout + stderr):
                raise AnsibleError(f"Missing {become.name} password")
        return streams[0], streams[1]

    def retry(self, error: Exception, by_stock: Function) -> Ended:
        """Only if `reconnection_retries` asks for that. The first of its attempts has been made."""
        if not (retries := int(self._connection.get_option("reconnection_retries"))):
            raise error
        self._connection.set_option("reconnection_retries", retries - 1)
        try:
            ended: Ended = by_stock()
        finally:
            self._connection.set_option("reconnection_retries", retries)
        return ended

"""One recorded run of ansible-playbook. What it prints may hold secrets, so none of that reaches a file."""

import collections
import contextlib
import json
import os
import re
import resource
import select
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

from ansible_myelin import _native
from ansible_myelin._ansible.recording.channel import stop_signal
from ansible_myelin._cli.compare import stops
from ansible_myelin._cli.compare.streams import Streams
from ansible_myelin._cli.compare.terminal import Terminal
from ansible_myelin._comparison.fields import Digester, steady
from ansible_myelin._comparison.recording import Entry, Recording, Subject, encode
from ansible_myelin._insight.names import counted

_PYTHON = (sys.executable, "-P", "-m", "ansible_myelin._cli.recorded_run")
_TICK_SECONDS = 0.05
# For processes that end just after the controller, such as Mitogen's mux, whose CPU time counts.
_LINGER_SECONDS = 0.3
_STOP_SECONDS = 10
# Of stderr. What is past either limit is compared as a whole.
_LONGEST_LINE = 2000
_MOST_LINES = 20_000
_MOST_LINES_OF_ERROR = 12
_HEADINGS = ("[ERROR]", "ERROR!", "ansible-playbook: error", "Origin: ", "The error appears to be in")
_MYELINS_OWN = re.compile(r"(?:\[WARNING\]: |\[ERROR\]: |ERROR! |(?=Myelin runs the loop ))(Myelin\b.*)")


class Run:
    def __init__(self, name: str, key: bytes, terminal: Terminal, *, wants_coverage: bool) -> None:
        self.name = name
        self._wants_coverage = wants_coverage
        self.coverage: dict[str, Any] | None = None
        self._key = key
        self._digester = Digester(key)
        self._terminal = terminal
        self.recording = Recording()
        self.statuses: collections.Counter[str] = collections.Counter()
        self.hosts: set[str] = set()
        self.has_reached_target = False
        # The latest of each host.
        self._failures: dict[str, stops.Failure] = {}
        self._stopped_hosts: list[str] = []
        self.exit_code = 0
        self.wall_seconds = 0.0
        self.cpu_seconds = 0.0
        self.has_secrets = False
        self.has_loaded_recorder = False
        self.has_recap = False
        self.has_native_code = False
        self.fault: str | None = None
        self.stderr: list[str] = []
        # Myelin's warnings and errors, which stock cannot have.
        self.notices: list[str] = []
        self._rest_of_stderr = 0

    def execute(self, program: str, arguments: list[str], environment: dict[str, str], streams: Streams) -> None:
        self._terminal.begin_run()
        _reap(None)
        began, cpu_before = time.monotonic(), _childrens_cpu()
        self._socket, theirs = socket.socketpair()
        with self._socket:
            with theirs:
                process = subprocess.Popen(
                    [*_PYTHON, str(theirs.fileno()), program, *arguments],
                    env=environment,
                    stdin=streams.stdin,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                    pass_fds=[theirs.fileno(), *streams.refill()],
                )
            with process:
                try:
                    self._reply([self._key.hex(), self._wants_coverage])
                    self._follow(process)
                finally:
                    _stop(process)
        self.wall_seconds += time.monotonic() - began
        deadline = time.monotonic() + _LINGER_SECONDS
        while _reap(None) and time.monotonic() < deadline:
            time.sleep(_TICK_SECONDS)
        self.cpu_seconds += _childrens_cpu() - cpu_before
        self.exit_code = process.returncode
        self._record_ending()

    def stops(self) -> list[stops.Stop]:
        """Empty if every host came to the end of the playbook."""
        found = stops.by_task({host: self._failures[host] for host in self._stopped_hosts if host in self._failures})
        if self.exit_code and not found:
            is_secret = self.has_secrets and self.has_loaded_recorder
            return [stops.Stop("error", None if is_secret else "\n".join(self.last_words()))]
        return found

    def last_words(self) -> list[str]:
        """What Ansible said of the error that ended the run."""
        if not self.has_loaded_recorder:
            # Nothing has been templated yet. The other lines of an error may quote a vault's file, though.
            return [line for line in self.stderr if line.startswith(_HEADINGS)] or self.stderr[-1:]
        if self.has_secrets:
            return ["Its messages may hold secrets. Run ansible-playbook to see them."] if self.stderr else []
        return self.stderr[-_MOST_LINES_OF_ERROR:]

    def _follow(self, process: subprocess.Popen[bytes]) -> None:
        """Until the controller ends, and not the pipes: an ssh master or a daemon may hold one for much longer."""
        assert process.stderr
        sources = {
            self._socket.fileno(): _Lines(self._take_message),
            process.stderr.fileno(): _Lines(self._take_stderr),
        }
        deadline = float("inf")
        while time.monotonic() < deadline:
            _reap(process)
            has_ended = process.returncode is not None
            ready = select.select(list(sources), [], [], 0 if has_ended else _TICK_SECONDS)[0]
            if has_ended:
                deadline = min(deadline, time.monotonic() + _STOP_SECONDS) if ready else 0
            for descriptor in ready:
                if not sources[descriptor].read_from(descriptor):
                    del sources[descriptor]

    def _reply(self, value: Any) -> None:
        # If the run has ended, its exit code says so.
        with contextlib.suppress(ConnectionError):
            self._socket.sendall(json.dumps(value).encode() + b"\n")

    def _take_message(self, line: bytes) -> None:
        header, _, fields = line.partition(b"\t")

        match json.loads(header):
            case "entry", (digest, subject, *rest):
                self._take_entry(Entry(Subject(*subject), *rest), digest, fields)
            case "question", question:
                began = time.monotonic()
                self._reply(self._terminal.answer(*question))
                self.wall_seconds -= time.monotonic() - began
            case "secrets", _:
                self.has_secrets = True
            case "loaded", _:
                self.has_loaded_recorder = True
            case "failure", (host, subject, status, message):
                self._failures[host] = stops.Failure(Subject(*subject), status, message)
            case "recap", (cpu, has_native_code, stopped_hosts):
                self.has_recap, self.has_native_code, self._stopped_hosts = True, has_native_code, stopped_hosts
                # Each playbook has a recap, with the recorder's CPU so far.
                self.cpu_seconds = -cpu
            case "coverage", (figures, wall, cpu):
                self.coverage = figures
                self.wall_seconds -= wall
                self.cpu_seconds -= cpu
            case "fault", name:
                self.fault = name

    def _take_entry(self, entry: Entry, digest: str, fields: bytes) -> None:
        self.recording.add(entry, digest, fields)
        if entry.status and entry.host and entry.item is None:
            self.statuses[entry.status] += 1
            self.hosts.add(entry.host)
            self.has_reached_target |= entry.is_from_target and entry.status not in ("skipped", "unreachable")
            self._terminal.progress(
                f"  {counted(self.statuses.total(), 'result')} so far, up to: {entry.subject.title}"
            )

    def _take_stderr(self, data: bytes) -> None:
        line = steady(data.decode(errors="replace").strip())
        if own := _MYELINS_OWN.match(line):
            self.notices.append(own[1])
        elif len(self.stderr) >= _MOST_LINES:
            self._rest_of_stderr += int(self._digester.digest(line), 16)
        elif len(line) > _LONGEST_LINE:
            self.stderr.append(f"{line[:_LONGEST_LINE]} {self._digester.digest(line)}")
        elif line:
            self.stderr.append(line)

    def _record_ending(self) -> None:
        rest = [f"And more lines, with the digest {self._rest_of_stderr:x}"] * bool(self._rest_of_stderr)
        self.recording.add_lines(self._digester, "Warnings and errors", self.stderr + rest, are_secret=self.has_secrets)
        fields = self._digester.fields(self.exit_code)
        self.recording.add(Entry(Subject("exit code", "The exit code")), *encode(self._digester, fields))


class _Lines:
    def __init__(self, take: Callable[[bytes], None]) -> None:
        self._take = take
        self._begun = bytearray()

    def read_from(self, descriptor: int) -> bool:
        try:
            data = os.read(descriptor, 1 << 16)
        except ConnectionResetError:
            data = b""
        *ends, rest = data.split(b"\n")
        for end in ends:
            self._take(bytes(self._begun) + end)
            self._begun.clear()
        self._begun += rest
        return bool(data)


def _childrens_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _reap(process: subprocess.Popen[bytes] | None) -> bool:
    """Collect the children that have ended, orphans too, and say whether any is left."""
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return False
        if not pid:
            return True
        if process and pid == process.pid:
            process.returncode = os.waitstatus_to_exitcode(status)


def _stop(process: subprocess.Popen[bytes]) -> None:
    if process.returncode is not None:
        return
    try:
        # After Ctrl-C it is stopping already.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(1)
        process.send_signal(stop_signal())
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_STOP_SECONDS)
    finally:
        if process.poll() is None:
            _native.end_descendants([(process.pid, None)])
            process.kill()

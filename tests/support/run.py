"""A command in progress, and what it left when it ended."""

import json
import re
import subprocess
import time
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

NOTICE = re.compile(r"^\[(?:DEPRECATION )?WARNING\]:.*", re.MULTILINE)
FINAL_EVENTS = ("runner_on_ok", "runner_on_failed", "runner_on_skipped", "runner_on_unreachable")


def wait_until(condition, what, timeout=60, explain=lambda: ""):
    """Poll until `condition()` is truthy, and return its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}\n{explain()}"
        time.sleep(0.02)
    return value


def read(path):
    return path.read_text(errors="replace") if path.exists() else ""


def whole_lines(path):
    """The lines of a file that may still be growing."""
    return read(path).split("\n")[:-1]


def transport_of(details):
    return details.get("transport_fallback") or details.get("transport")


@dataclass(frozen=True)
class Job:
    host: str
    task: str
    lane: str
    pid: int
    # "mitogen", "stock", or the key of the reason for a fallback. None if the job reached no target.
    transport: str | None = None


class Record:
    """The files of one run. Every property reads them as they are now."""

    def __init__(self, folder):
        self.folder = folder

    @property
    def stdout(self):
        return read(self.folder / "stdout")

    @property
    def stderr(self):
        return read(self.folder / "stderr")

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def warnings(self):
        return NOTICE.findall(self.output)

    @property
    def events(self):
        return [json.loads(line) for line in whole_lines(self.folder / "events.jsonl")]

    @property
    def recap(self):
        """{host: {"ok": n, "changed": n, "failures": n, "unreachable": n, ...}}, as last reported."""
        return next((event["recap"] for event in reversed(self.events) if event["event"] == "stats"), {})

    def total(self, column):
        return sum(row[column] for row in self.recap.values())

    def results(self, task):
        """{host: final result} of the task with this name."""
        return {e["host"]: e["result"] for e in self.events if e["event"] in FINAL_EVENTS and e["task"] == task}

    @property
    def report(self):
        return json.loads((self.folder / "report.json").read_text())

    @property
    def jobs(self):
        lines = (line.strip("[], ") for line in whole_lines(self.folder / "trace.json"))
        spans = (span for span in map(json.loads, filter(None, lines)) if span["ph"] == "X")
        return [Job(s["args"]["host"], s["name"], s["args"]["lane"], s["pid"], transport_of(s["args"])) for s in spans]

    def lanes(self, task=None):
        """How many jobs took each lane, in the whole run or in the task with this name."""
        return Counter(job.lane for job in self.jobs if task in (None, job.task))


class Run(Record):
    """A command that has ended."""

    def __init__(self, folder, exit_code):
        super().__init__(folder)
        self.exit_code = exit_code

    @cached_property
    def events(self):
        return super().events

    def expect(self, exit_code=0):
        assert self.exit_code == exit_code, f"exit code {self.exit_code}, not {exit_code}\n{self.tail}"
        return self

    @property
    def tail(self):
        return f"{self.stdout[-3000:]}\n{self.stderr[-3000:]}\nThe whole run is in {self.folder}"


class Running(Record):
    """A command in a session of its own, so that `os.killpg(running.pid, ...)` acts as a terminal would."""

    def __init__(self, folder, process):
        super().__init__(folder)
        self.process = process
        self.pid = process.pid

    def wait_for(self, text, timeout=60):
        def seen():
            ended = self.process.poll() is not None
            found = text in self.output
            assert found or not ended, f"the run ended without printing {text!r}\n{self.output[-3000:]}"
            return found

        wait_until(seen, repr(text), timeout)

    def wait(self, timeout=150):
        try:
            return Run(self.folder, self.process.wait(timeout))
        except subprocess.TimeoutExpired:
            self.process.kill()
            run = Run(self.folder, self.process.wait())
        raise AssertionError(f"still running after {timeout} s\n{run.tail}")

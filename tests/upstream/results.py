"""The outcome of each run, kept as it comes, and the verdict that follows from it."""

import json
import threading
from dataclasses import asdict, dataclass, field

from tests.support.run import whole_lines


@dataclass(frozen=True)
class Outcome:
    # None after a timeout.
    exit_code: int | None
    seconds: float = 0
    log: str = ""
    # Whether the output shows a host's result.
    ran_tasks: bool = False
    jobs: dict = field(default_factory=dict)
    fallbacks: dict = field(default_factory=dict)
    findings: list = field(default_factory=list)
    # By transport or by the reason for a fallback, if Mitogen's was asked for.
    transports: dict = field(default_factory=dict)

    def __str__(self):
        def counts(counter):
            return ", ".join(f"{count} {name}" for name, count in counter.items())

        text = f"{counts(self.jobs) or 'no'} jobs in {self.seconds:.0f} s"
        if self.fallbacks:
            text += f" (fallbacks: {counts(self.fallbacks)})"
        if self.transports:
            text += f" (transports: {counts(self.transports)})"
        if self.exit_code != 0:
            text += f", {'timed out' if self.exit_code is None else f'exit code {self.exit_code}'}, see {self.log}"
        return text + "".join(f"\n    audit: {finding}" for finding in list(dict.fromkeys(self.findings))[:3])


def verdict(outcome, stock):
    """Judge a run with Myelin. `stock()` gives stock's outcome, and is called only if that matters."""
    if outcome.findings:
        return "FAILED"
    if outcome.exit_code != 0:
        return "FAILED" if stock().exit_code == 0 else "inconclusive"
    if outcome.jobs:
        return "passed"
    # Tasks without jobs mean that Myelin was not on.
    return "FAILED" if outcome.ran_tasks else "idle"


class Results:
    """A file of JSON lines, in which the last line for a target and a side holds.

    A side is the name of a `target.Side`. Lines from another `harness` give only durations.
    """

    def __init__(self, path, harness):
        self._path = path
        self._harness = harness
        self._lock = threading.Lock()
        self._outcomes = {}
        self.seconds = {}
        for line in whole_lines(path):
            self._take(**json.loads(line))

    def _take(self, target, side, harness, outcome):
        if outcome:
            self.seconds[target] = outcome["seconds"]
        if harness == self._harness:
            self._outcomes[target, side] = outcome and Outcome(**outcome)

    def get(self, target, side):
        return self._outcomes.get((target, side))

    def put(self, target, side, outcome):
        """None forgets the outcome."""
        line = {"target": target, "side": side, "harness": self._harness, "outcome": outcome and asdict(outcome)}
        with self._lock, open(self._path, "a") as file:
            file.write(json.dumps(line) + "\n")
            self._take(**line)
        return outcome

"""How a run ended, and the exit codes that say so."""

import dataclasses
from typing import Literal, Self, TypeAlias

Outcome: TypeAlias = Literal["unchanged", "changed", "failed", "error", "crashed", "timed_out", "stopped"]
# For each host, the counts that Ansible prints under PLAY RECAP.
Recap: TypeAlias = dict[str, dict[str, int]]

COULD_NOT_RUN = 1
_CHANGES = 2
_FAILURES = 4
# What ansible-playbook exits with after Ctrl-C.
_INTERRUPTED = 99


@dataclasses.dataclass(frozen=True)
class Result:
    outcome: Outcome
    cause: str | None = None
    exit_code: int | None = None
    recap: Recap | None = None

    @classmethod
    def of_playbook(cls, exit_code: int, recap: Recap | None) -> Self:
        if exit_code == 0:
            return cls("changed" if _hosts_with(recap, "changed") else "unchanged", None, exit_code, recap)
        if exit_code == _INTERRUPTED:
            return cls("stopped", "it was interrupted", exit_code, recap)
        # The code alone cannot tell: Ansible exits with 4 for an unreachable host and for a syntax error.
        cause = f"ansible-playbook exited with status {exit_code}"
        if failed := _hosts_with(recap, "failed", "unreachable"):
            return cls("failed", f"{failed} of {len(recap or ())} hosts failed; {cause}", exit_code, recap)
        return cls("error", cause, exit_code, recap)

    @classmethod
    def timed_out(cls, timeout: float) -> Self:
        return cls("timed_out", f"it exceeded --timeout of {timeout:g} s")

    @classmethod
    def stopped(cls, signal_name: str) -> Self:
        return cls("stopped", f"the agent received {signal_name}")

    def describe(self) -> str:
        detail = self.cause or f"{_hosts_with(self.recap, 'changed')} of {len(self.recap or ())} hosts changed"
        return f"{self.outcome} ({detail})"

    def plain_exit_code(self) -> int:
        if self.exit_code is not None:
            return self.exit_code
        return _INTERRUPTED if self.outcome in ("timed_out", "stopped") else COULD_NOT_RUN

    def detailed_exit_code(self) -> int:
        if self.outcome not in ("unchanged", "changed", "failed"):
            return COULD_NOT_RUN
        return (_CHANGES if _hosts_with(self.recap, "changed") else 0) | (_FAILURES if self.outcome == "failed" else 0)


def _hosts_with(recap: Recap | None, *counters: str) -> int:
    return sum(any(counts[name] for name in counters) for counts in (recap or {}).values())

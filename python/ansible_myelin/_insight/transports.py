"""Jobs by transport, with the reason for each fallback."""

import collections
from typing import Any

from ansible_myelin._pool.transports import MITOGEN, STOCK, Fallback


def of_job(transport: str | Fallback | None) -> dict[str, str]:
    if isinstance(transport, Fallback):
        return {"transport": STOCK, "transport_fallback": transport.key}
    return {"transport": transport} if transport else {}


class Counts:
    def __init__(self) -> None:
        self._jobs = {MITOGEN: 0, STOCK: 0}
        self._fallbacks: collections.Counter[str] = collections.Counter()

    def add(self, transport: str | Fallback | None) -> None:
        if isinstance(transport, Fallback):
            self._fallbacks[transport.key] += 1
        if transport:
            self._jobs[of_job(transport)["transport"]] += 1

    def report(self) -> dict[str, Any]:
        return {"transports": dict(self._jobs), "transport_fallbacks": dict(self._fallbacks.most_common())}


def summary(report: dict[str, Any]) -> list[str]:
    jobs, fallbacks = report.get("transports", {}), report.get("transport_fallbacks", {})
    if not jobs.get(MITOGEN) and not fallbacks:
        return []
    lines = [f"  Jobs by transport: {jobs[MITOGEN]} mitogen, {jobs[STOCK]} stock."]
    if reasons := [f"{Fallback[key.upper()].value} ({count})" for key, count in fallbacks.items()]:
        lines.append(f"  Jobs that fell back to stock's transport: {'; '.join(reasons)}.")
    return lines

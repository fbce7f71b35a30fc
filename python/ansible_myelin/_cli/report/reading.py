"""Reading a report of this release or an earlier one."""

import json
from collections.abc import Callable
from typing import Any, NoReturn

from ansible_myelin._insight.names import printable
from ansible_myelin._insight.tally import FORMAT_VERSION

Report = dict[str, Any]

_MOST_BYTES = 16 << 20
_HOW = "Write one with: MYELIN_REPORT=report.json myelin playbook site.yml"
# Counts that an earlier release lacks. Other new keys are looked for where they are used.
_NOT_IN_EVERY_RELEASE: Report = {
    "fallbacks": {},
    "workers_replaced": {},
    "optimisations_off": {},
    "trusted_plugins": [],
    "transports": {},
    "transport_fallbacks": {},
    "loops_in_order": {},
}


class ReportError(Exception):
    """The message names the file, the cause and the fix."""


def has_profile(report: Report) -> bool:
    return "tasks" in report


def run_seconds(report: Report) -> float:
    """With the start-up, if the report has that."""
    return float(sum(report["wall_split"].values()) if "wall_split" in report else report["wall_seconds"])


def read(path: str, use: Callable[[Report], object]) -> Report:
    """A report is damaged if `use`, which reads all of it, cannot."""
    try:
        report = _report_in(_document(path))
        try:
            use(report)
        except KeyError as error:
            raise ReportError(f"is damaged: {error} is missing. {_HOW}") from None
        except (ArithmeticError, AttributeError, TypeError, ValueError) as error:
            raise ReportError(f"is damaged: a value is not as Myelin writes it ({error}). {_HOW}") from None
    except ReportError as error:
        raise ReportError(printable(f"{path} {error}")) from None
    return report


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is no number")


def _document(path: str) -> Any:
    try:
        with open(path, "rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise ReportError(f"cannot be read: {error.strerror}. {_HOW}") from None
    if len(data) > _MOST_BYTES:
        raise ReportError(f"is over {_MOST_BYTES >> 20} MiB, and so is no report. {_HOW}")
    if not data.strip():
        raise ReportError("is empty. A report is written when its run ends, and that run has not, or was killed.")
    try:
        return json.loads(data, parse_constant=_refuse)
    except (ValueError, RecursionError) as error:
        raise ReportError(f"is not JSON: {error}. {_HOW}") from None


def _report_in(document: Any) -> Report:
    if isinstance(document, list) and document and isinstance(document[0], dict) and "ph" in document[0]:
        raise ReportError(f"is a trace, which Perfetto opens, and not a report. {_HOW}")
    if not isinstance(document, dict) or not {"format_version", "jobs"} <= document.keys():
        raise ReportError(f"is not a report of Myelin's. {_HOW}")
    if (version := document["format_version"]) != FORMAT_VERSION:
        fix = "Upgrade Myelin." if isinstance(version, int) else _HOW
        raise ReportError(f"has format_version {version!r}, and this Myelin reads {FORMAT_VERSION}. {fix}")
    return _NOT_IN_EVERY_RELEASE | document

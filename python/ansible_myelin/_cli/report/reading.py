"""Reading a report of this release or an earlier one. What comes out can be printed and calculated with."""

import json
from typing import Any

from ansible_myelin._insight.names import printable
from ansible_myelin._insight.tally import FORMAT_VERSION

Report = dict[str, Any]

_MOST_BYTES = 16 << 20
_LARGEST_FIGURE = 1e12
_HOW = "Write one with: MYELIN_REPORT=report.json myelin playbook site.yml"

# A shape is a type, a list of one shape, a dict of shapes by key, or a dict from `str` to the shape of every value.
_SECONDS = {"cpu_seconds": float, "waiting_seconds": float}
_PLACE = {"file": str | None, "line": int | None}
_IN_EVERY_RELEASE = {
    "myelin_version": str,
    "process_model": str,
    "jobs": {str: int},
    "workers_started": int,
    "wall_seconds": float,
    "cpu_seconds": {"controller": float, "children": float},
    "unvetted_plugins": {str: int},
}
# Each of these is empty if it is missing.
_COLLECTIONS = {
    "fallbacks": {str: int},
    "workers_replaced": {str: int},
    "optimisations_off": {str: str},
    "trusted_plugins": [str],
    "transports": {str: int},
    "transport_fallbacks": {str: int},
}
# These come together, or not at all.
_PROFILE = {
    **dict.fromkeys(("cpus", "hosts", "largest_batch", "forks"), int),
    **dict.fromkeys(("forks_limited_seconds", "waited_for_seconds"), float),
    "task_seconds": {"cpu": float, "waiting": float},
    "modules_on_stock": {"jobs": int, "waiting_seconds": float},
    "tasks": [{"name": str, "action": str, **_PLACE, "jobs": int, "wall_seconds": float, **_SECONDS}],
    "variables": [{"name": str, "renders": int, **_SECONDS}],
    "templates": [{**_PLACE, "renders": int, **_SECONDS}],
    "hosts_waited_for": [{"name": str, "tasks": int, "wall_seconds": float}],
}


class ReportError(Exception):
    """The message names the file, the cause and the fix."""


def has_profile(report: Report) -> bool:
    return "tasks" in report


def read(path: str) -> Report:
    try:
        return _report_in(_document(path))
    except ReportError as error:
        raise ReportError(f"{printable(path)} {error}") from None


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
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ReportError(f"is not JSON: {error}. {_HOW}") from None


def _report_in(document: Any) -> Report:
    if isinstance(document, list) and document and isinstance(document[0], dict) and "ph" in document[0]:
        raise ReportError(f"is a trace, which Perfetto opens, and not a report. {_HOW}")
    if not isinstance(document, dict) or not {"format_version", "jobs"} <= document.keys():
        raise ReportError(f"is not a report of Myelin's. {_HOW}")
    if (version := _checked(document["format_version"], int, "format_version")) != FORMAT_VERSION:
        raise ReportError(f"has format_version {version}, and this Myelin reads {FORMAT_VERSION}. Upgrade Myelin.")
    empty = {key: type(shape)() for key, shape in _COLLECTIONS.items()}
    shape = _IN_EVERY_RELEASE | _COLLECTIONS | (_PROFILE if _PROFILE.keys() & document.keys() else {})
    report: Report = _checked(empty | document, shape, "")
    return report


def _checked(value: Any, shape: Any, where: str) -> Any:
    """Without the keys that the shape lacks, which a later release may add."""
    if isinstance(shape, dict) and isinstance(value, dict):
        if str in shape:
            return {printable(key): _checked(item, shape[str], f"{where}.{key}") for key, item in value.items()}
        return {key: _checked(value.get(key, ...), inner, f"{where}.{key}") for key, inner in shape.items()}
    if isinstance(shape, list) and isinstance(value, list):
        return [_checked(item, shape[0], f"{where}[{index}]") for index, item in enumerate(value)]
    if not isinstance(shape, dict | list) and isinstance(value, int | float if shape is float else shape):
        if value is None or isinstance(value, str):
            return value and printable(value)
        if not isinstance(value, bool) and 0 <= value < _LARGEST_FIGURE:
            return value
    fault = "is missing" if value is ... else "is not as Myelin writes it"
    raise ReportError(f"is damaged: {printable(where.removeprefix('.'))} {fault}. {_HOW}")

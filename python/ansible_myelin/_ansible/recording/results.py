"""A task's result as callbacks see it, but with what Ansible hides from them."""

import sys
from collections.abc import Mapping
from typing import Any

_LONGEST_MESSAGE = 400


def member(result: Any, name: str) -> Any:
    """Newer releases made the members of a result public."""
    return getattr(result, name if hasattr(result, name) else f"_{name}")


def uncensored(result: Any) -> tuple[dict[str, Any], bool]:
    """Call it from a callback's method. Also says whether Ansible hides any of it."""
    seen = member(result, "result")
    original = _original()
    if unified := getattr(original, "utr", None):
        whole = unified.as_result_dict(for_callback=True)
        is_hidden = _is_censored(seen) or whole != seen
        # These releases do not tell a callback which of a loop's items failed or were skipped.
        for item, own in zip(items_of(whole), unified.loop_results or (), strict=False):
            item.update({word: True for word in ("failed", "skipped") if getattr(own, word)})
        return _without_internals(whole), is_hidden
    if not _is_censored(seen):
        return _without_internals(seen), False
    return _without_internals(original._return_data if hasattr(original, "_return_data") else original._result), True


def items_of(result: Mapping[str, Any]) -> list[Any]:
    """The results of a loop's items. A module may have `results` of its own, such as lines of text."""
    items = result.get("results")
    return items if isinstance(items, list) and all(isinstance(item, Mapping) for item in items) else []


def is_skipped_by_check_mode(task: Any, result: Mapping[str, Any]) -> bool:
    """A false condition and an empty loop give a reason. A module or an action that cannot predict gives none."""
    parts = items_of(result) or [result]
    return bool(task.check_mode) and not all("skip_reason" in each or "skipped_reason" in each for each in parts)


def message(result: Mapping[str, Any]) -> str:
    """Why a task failed. A loop's own message says only that an item did."""
    failed = next((item for item in items_of(result) if item.get("failed") or item.get("unreachable")), result)
    # The end of a program's stderr usually has the cause.
    stderr = str(failed.get("stderr") or failed.get("module_stderr") or "").strip().rpartition("\n")[2]
    text = " ".join(f"{failed.get('msg') or failed.get('reason') or ''} {stderr}".split())
    return text if len(text) <= _LONGEST_MESSAGE else f"{text[:_LONGEST_MESSAGE]}..."


def _original() -> Any:
    """A callback gets a copy. The result itself is an argument of the method that calls it."""
    frame = sys._getframe()
    while frame.f_back and not (frame.f_code.co_name == "send_callback" and "args" in frame.f_code.co_varnames):
        frame = frame.f_back
    return frame.f_locals["args"][0]


def _is_censored(result: Mapping[str, Any]) -> bool:
    return any("censored" in each or each.get("_ansible_no_log") for each in (result, *items_of(result)))


def _without_internals(result: Mapping[str, Any]) -> dict[str, Any]:
    public = {key: value for key, value in result.items() if not str(key).startswith("_ansible_")}
    if items := items_of(result):
        public["results"] = [_without_internals(item) for item in items]
    return public

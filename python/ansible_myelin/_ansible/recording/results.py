"""A task's result as callbacks see it, but with what Ansible hides from them."""

import sys
from collections.abc import Mapping
from typing import Any

# A target makes these from sets.
_UNORDERED_FACTS = ("ansible_interfaces", "ansible_virtualization_tech_guest", "ansible_virtualization_tech_host")


def member(result: Any, name: str) -> Any:
    """Newer releases made the members of a result public."""
    return getattr(result, name if hasattr(result, name) else f"_{name}")


def uncensored(result: Any) -> tuple[dict[str, Any], bool]:
    """Call it from a callback's method. Also says whether Ansible hides any of it."""
    seen = member(result, "result")
    original = _original()
    if unified := getattr(original, "utr", None):
        whole = unified.as_result_dict(for_callback=True)
        return _without_internals(whole), _is_censored(seen) or whole != seen
    if not _is_censored(seen):
        return _without_internals(seen), False
    return _without_internals(original._return_data if hasattr(original, "_return_data") else original._result), True


def items_of(result: Mapping[str, Any]) -> list[Any]:
    """The results of a loop's items. A module may have `results` of its own, such as lines of text."""
    items = result.get("results")
    return items if isinstance(items, list) and all(isinstance(item, Mapping) for item in items) else []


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
    if isinstance(facts := result.get("ansible_facts"), Mapping):
        public["ansible_facts"] = {
            name: sorted(value, key=str) if name in _UNORDERED_FACTS and isinstance(value, list) else value
            for name, value in facts.items()
        }
    return public

"""Lengths of time, as people type them in a setting or on a command line."""

import math
import re

_FORM = re.compile(r"(\d+\.?\d*|\.\d+)\s*(|s|secs?|seconds?|m|mins?|minutes?|h|hours?|d|days?)")
_SECONDS_BY_INITIAL = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_WORDS_FOR_ZERO = ("never", "false", "no", "off", "n", "f")


def seconds(text: str) -> float | None:
    """None if the text is not a length of time. Each caller words its own advice."""
    text = text.strip().lower()
    if text in _WORDS_FOR_ZERO:
        return 0.0
    match = _FORM.fullmatch(text)
    if match and math.isfinite(number := float(match[1])):
        return number * _SECONDS_BY_INITIAL[match[2][:1]]
    return None

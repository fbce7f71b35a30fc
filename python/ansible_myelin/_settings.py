"""Myelin's settings, read as people type them.

The launcher needs them before Ansible has loaded any plugin, so they are not read through the callback's options.
"""

import configparser
import difflib
import math
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

PROCESS_MODELS = ("pool", "forking", "threading")
_SECTION = "myelin"
_PREFIX = "MYELIN_"
_TRUE = ("true", "yes", "on", "1", "y", "t")
_FALSE = ("false", "no", "off", "0", "n", "f")


class SettingsError(ValueError):
    """A setting that cannot be used. The message names it and says what would do."""


@dataclass(frozen=True)
class Settings:
    process_model: str = "pool"
    required: bool = False
    trusted_plugins: tuple[str, ...] = ()
    summary: bool = False
    report: str | None = None
    trace: str | None = None
    stall_notice: float = 0.0
    warnings: tuple[str, ...] = ()


def _suggestion(word: str, valid: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(word, list(valid), n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def _process_model(text: str) -> str:
    word = text.lower()
    if word not in PROCESS_MODELS:
        raise ValueError(f"Use one of: {', '.join(PROCESS_MODELS)}.{_suggestion(word, PROCESS_MODELS)}")
    return word


def _boolean(text: str) -> bool:
    word = text.lower()
    if word not in _TRUE + _FALSE:
        raise ValueError(f"Use true or false.{_suggestion(word, _TRUE[:3] + _FALSE[:3])}")
    return word in _TRUE


def _names(text: str) -> tuple[str, ...]:
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    return tuple(re.findall(r"""[^,\s'"]+""", text))


def _seconds(text: str) -> float:
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*(|s|secs?|seconds?|m|mins?|minutes?|h|hours?)", text.lower())
    if match and math.isfinite(number := float(match[1])):
        return number * {"m": 60, "h": 3600}.get(match[2][:1], 1)
    if text.lower() in (*_FALSE, "never"):
        return 0.0
    raise ValueError("Use a number of seconds, such as 30, or 0 for never.")


def _path(text: str) -> str:
    return os.path.expanduser(os.path.expandvars(text))


_PARSERS: dict[str, Callable[[str], object]] = {
    "process_model": _process_model,
    "required": _boolean,
    "trusted_plugins": _names,
    "summary": _boolean,
    "report": _path,
    "trace": _path,
    "stall_notice": _seconds,
}


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _from_file(path: str, warnings: list[str]) -> list[tuple[str, str]]:
    parser = configparser.ConfigParser(inline_comment_prefixes=(";", "#"), interpolation=None, default_section="")
    try:
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            parser.read_file(file)
    except (OSError, configparser.Error) as error:
        raise SettingsError(f"Myelin cannot read {path}: {' '.join(str(error).split())}") from error
    pairs = []
    for section in parser.sections():
        if section.strip().lower() == _SECTION:
            pairs += parser.items(section)
        elif difflib.get_close_matches(section.lower(), [_SECTION], cutoff=0.8):
            warnings.append(f"Myelin does not read the section [{section}] in {path}. Did you mean [{_SECTION}]?")
    return pairs


def load(config_file: str | None) -> Settings:
    """Read `[myelin]` in the file, then `MYELIN_*`, which wins. An empty value means the default."""
    warnings: list[str] = []
    # The text, where it was found, and the folder that a relative path starts from.
    found: dict[str, tuple[str, str, str]] = {}

    def take(key: str, text: str, where: str, folder: str, spell: Callable[[str], str]) -> None:
        name = key.lower().replace("-", "_")
        if name in _PARSERS:
            found[name] = (_unquoted(text), where, folder)
        else:
            warnings.append(f"Myelin has no setting {where}.{_suggestion(spell(name), map(spell, _PARSERS))}")

    if config_file:
        for key, text in _from_file(config_file, warnings):
            take(key, text, f"{key} in {config_file}", os.path.dirname(config_file), str)
    for key, text in os.environ.items():
        if key.upper().startswith(_PREFIX):
            take(key[len(_PREFIX) :], text, key, "", lambda name: _PREFIX + name.upper())

    values: dict[str, Any] = {}
    for name, (text, where, folder) in found.items():
        if not text:
            continue
        try:
            values[name] = _PARSERS[name](text)
        except ValueError as advice:
            raise SettingsError(f"Myelin's setting {where} cannot be {text!r}. {advice}") from None
        if _PARSERS[name] is _path:
            values[name] = os.path.abspath(os.path.join(folder, values[name]))
    return Settings(**values, warnings=tuple(warnings))

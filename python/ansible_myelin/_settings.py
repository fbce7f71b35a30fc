"""Myelin's settings, read as people type them.

The launcher needs them before Ansible has loaded any plugin, so they are not read through the callback's options.
"""

import configparser
import difflib
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, TypeVar

from ansible_myelin import _durations

_Value = TypeVar("_Value")

PROCESS_MODELS = ("pool", "forking", "threading")
TRANSPORTS = ("stock", "mitogen")
_SECTION = "myelin"
_PREFIX = "MYELIN_"
_TRUE = ("true", "yes", "on", "1", "y", "t")
_FALSE = ("false", "no", "off", "0", "n", "f")


class SettingsError(ValueError):
    """A setting that cannot be used. The message names it and says what would do."""


@dataclass(frozen=True)
class Optimisations:
    """Which optimisations the user wants. Their names are not known here, since they come and go."""

    # Whether those are on that no exception names.
    by_default: bool = True
    exceptions: frozenset[str] = frozenset()
    named: tuple[str, ...] = field(default=(), compare=False)

    def includes(self, name: str) -> bool:
        return self.by_default != (name in self.exceptions)

    def warnings(self, known: Iterable[str]) -> list[str]:
        valid = [*known, "all", "none"]
        return [
            f"Myelin has no optimisation {name!r}.{_suggestion(name, valid)} See: myelin doctor --patches"
            for name in self.named
            if name not in valid
        ]


def _suggestion(word: str, valid: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(word, list(valid), n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def _one_of(words: tuple[str, ...]) -> Callable[[str], str]:
    def parse(text: str) -> str:
        word = text.lower()
        if word not in words:
            raise ValueError(f"Use one of: {', '.join(words)}.{_suggestion(word, words)}")
        return word

    return parse


def _boolean(text: str) -> bool:
    word = text.lower()
    if word not in _TRUE + _FALSE:
        raise ValueError(f"Use true or false.{_suggestion(word, _TRUE[:3] + _FALSE[:3])}")
    return word in _TRUE


def _names(text: str) -> tuple[str, ...]:
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    return tuple(re.findall(r"""[^,\s'"]+""", text))


def _optimisations(text: str) -> Optimisations:
    # A sign may stand apart from its name, or touch the word before it: "all - templates", "all-templates".
    words = re.sub(r"(?<![\w-])(all|none)-", r"\1 -", " ".join(_names(text.lower().replace(";", ","))))
    if words.endswith(("-", "+")):
        raise ValueError("Use all, none, or a list such as: all, -templates")
    steps = [("-" not in sign, word.replace("-", "_")) for sign, word in re.findall(r"([-+ ]*)([^+ ]+)", words)]
    # A list that starts by taking one away starts from all, and one that starts by adding starts from none.
    by_default = not (steps and steps[0][0])
    chosen: dict[str, bool] = {}
    named = []
    for wanted, word in steps:
        if word in ("all", "none", *_TRUE, *_FALSE):
            by_default = wanted == (word in ("all", *_TRUE))
            chosen.clear()
        else:
            chosen[word] = wanted
            named.append(word)
    exceptions = frozenset(name for name, wanted in chosen.items() if wanted != by_default)
    return Optimisations(by_default, exceptions, tuple(dict.fromkeys(named)))


def _seconds(text: str) -> float:
    seconds = _durations.seconds(text)
    if seconds is None:
        raise ValueError("Use a number of seconds, such as 30, or 0 for never.")
    return seconds


def _path(text: str) -> str | None:
    return os.path.expanduser(os.path.expandvars(text)) if text else None


class Declaration(NamedTuple):
    parse: Callable[[str], Any]
    # As a user would type it.
    default: str
    description: str


def _setting(parse: Callable[[str], _Value], default: str, description: str) -> _Value:
    return field(default=parse(default), metadata={Declaration: Declaration(parse, default, description)})


@dataclass(frozen=True)
class Settings:
    """Tests hold the callback's DOCUMENTATION and docs/settings.md to these declarations."""

    enabled: bool = _setting(
        _boolean,
        "true",
        "`false` keeps Myelin off, however it was switched on and even with `required`. `true` does not switch it on.",
    )
    process_model: str = _setting(
        _one_of(PROCESS_MODELS),
        "pool",
        "`pool` keeps workers between jobs. `forking` starts a process for each job, as Ansible does. `threading` "
        "runs many jobs in each of a few processes. A job is one task on one host.",
    )
    transport: str = _setting(
        _one_of(TRANSPORTS),
        "stock",
        "`stock` starts ssh and Python for each task. `mitogen` keeps both running on each host, under any strategy, "
        "and leaves to stock what it is not known to do alike.",
    )
    required: bool = _setting(
        _boolean,
        "false",
        "Fail if Myelin cannot run. Otherwise it warns and leaves Ansible as it is.",
    )
    trusted_plugins: tuple[str, ...] = _setting(
        _names,
        "",
        "Names or patterns, such as `my_filter` or `my.collection.*`, of plugins after which a worker may be "
        "reused. They must keep nothing from one call to the next.",
    )
    optimisations: Optimisations = _setting(  # noqa: RUF009
        _optimisations,
        "all",
        "The optimisations to use, as `all`, `none` or a list such as `all, -templates`. `myelin doctor --patches` "
        "lists their names.",
    )
    summary: bool = _setting(
        _boolean,
        "false",
        "Print totals on stdout after the recap. Leave it off where a program parses stdout.",
    )
    report: str | None = _setting(
        _path,
        "",
        "A file for where the run's time went, as JSON. `myelin report` prints it.",
    )
    trace: str | None = _setting(
        _path,
        "",
        "A file for a timeline of the jobs, in the Chrome trace format that Perfetto opens.",
    )
    stall_notice: float = _setting(
        _seconds,
        "0",
        "Name on stderr the jobs that have run for this many seconds. `0` means never.",
    )
    warnings: tuple[str, ...] = ()


DECLARED: dict[str, Declaration] = {each.name: each.metadata[Declaration] for each in fields(Settings) if each.metadata}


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


def load(config_file: str | None, *, only: str | None = None) -> Settings:
    """Read `[myelin]` in the file, then `MYELIN_*`, which wins. An empty value means the default."""
    warnings: list[str] = []
    # The text, where it was found, and the folder that a relative path starts from.
    found: dict[str, tuple[str, str, str]] = {}

    def take(key: str, text: str, where: str, folder: str, spell: Callable[[str], str]) -> None:
        name = key.lower().replace("-", "_")
        if name in DECLARED:
            found[name] = (_unquoted(text), where, folder)
        else:
            warnings.append(f"Myelin has no setting {where}.{_suggestion(spell(name), map(spell, DECLARED))}")

    if config_file:
        for key, text in _from_file(config_file, warnings):
            take(key, text, f"{key} in {config_file}", os.path.dirname(config_file), str)
    for key, text in os.environ.items():
        if key.upper().startswith(_PREFIX):
            take(key[len(_PREFIX) :], text, key, "", lambda name: _PREFIX + name.upper())

    values: dict[str, Any] = {}
    for name, (text, where, folder) in found.items():
        if not text or only not in (None, name):
            continue
        try:
            values[name] = DECLARED[name].parse(text)
        except ValueError as advice:
            raise SettingsError(f"Myelin's setting {where} cannot be {text!r}. {advice}") from None
        if DECLARED[name].parse is _path:
            values[name] = os.path.abspath(os.path.join(folder, values[name] or ""))
    return Settings(**values, warnings=tuple(warnings))


def is_enabled(config_file: str | None) -> bool:
    """No mistake in another setting stands in the way of turning Myelin off, nor one in the file, for the variable."""
    try:
        return load(None, only="enabled").enabled and load(config_file, only="enabled").enabled
    except SettingsError:
        # Reading all the settings reports it.
        return True

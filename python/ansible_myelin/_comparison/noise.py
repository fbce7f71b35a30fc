"""Tells a difference that Myelin makes from one that any second run has."""

import collections
import functools
import re
from collections.abc import Iterator

from ansible_myelin._comparison.differences import EXTRA, MISSING, ORDER, STATUS, Difference, differences
from ansible_myelin._comparison.recording import Key, Recording

# Clocks and gauges. Two stock runs can agree on one by chance, so the control cannot be left to find them.
_MEASURED = re.compile(
    r"""^result\.(start|end|stop|delta|elapsed|stat\.atime)$
    | \.ansible_(facts\.)?(
        (date_time|loadavg|memory_mb)\.
        | (memfree_mb|swapfree_mb|uptime_seconds)$
        | processor_nproc$  # Mitogen alone pins a local module to one CPU.
        | mounts\[\d+\]\.(size_available|(block|inode)_(available|used))$
        | env\.(SSH_CLIENT|SSH_CONNECTION|SSH_TTY|XDG_SESSION_ID|SUDO_COMMAND)$
    )""",
    re.VERBOSE,
)
# What a module gives back of its own arguments, whose order is the controller's doing.
_ARGUMENTS = re.compile(r"^result\.(cmd|invocation|item)\b")
_BAD = ("failed", "ignored", "unreachable")


def _is_measured(difference: Difference) -> bool:
    return bool(_MEASURED.search(difference.field))


def judge(
    stock: Recording, myelin: Recording, control: Recording | None, *, both_aborted: bool = False
) -> Iterator[tuple[Difference, bool]]:
    """Each difference between stock and Myelin, and whether it is noise."""
    noise = control and _Noise(stock, myelin, control)
    shuffled = _ShuffledLists(stock, myelin)
    for difference in differences(stock, myelin):
        # How far each host has come when an error ends the whole run is a race.
        is_cut_off = both_aborted and difference.path in (MISSING, EXTRA) and difference.entry.host is not None
        is_chance = _is_measured(difference) or shuffled.explains(difference)
        yield difference, is_cut_off or is_chance or bool(noise and noise.explains(difference))


class _ShuffledLists:
    """A module that makes a list from a set gives any order, so two stock runs can agree on one by chance.

    The controller's own sets need no such care, since every run has the same PYTHONHASHSEED.
    """

    def __init__(self, stock: Recording, myelin: Recording) -> None:
        # Differences come entry by entry.
        self._fields = functools.lru_cache(maxsize=1)(lambda key: (stock.fields(key), myelin.fields(key)))
        # By their members, so that a later task's copy of such a list is known too.
        self._shuffled = {
            self._members(each)
            for each in differences(stock, myelin)
            if each.entry.is_from_target and not _ARGUMENTS.match(each.field)
        } - {None}

    def explains(self, difference: Difference) -> bool:
        return bool(self._shuffled) and self._members(difference) in self._shuffled

    def _members(self, difference: Difference) -> str | None:
        """Those of the list that the difference is in, if both sides have the same ones."""
        if difference.path in (STATUS, MISSING, EXTRA, ORDER):
            return None
        stock, myelin = self._fields(difference.key)
        if difference.path not in stock or difference.path not in myelin:
            return None
        # A very long list is one field.
        for path in (difference.path, stock[difference.path].parent):
            if path is not None and stock[path].members and stock[path].members == myelin[path].members:
                return stock[path].members
        return None


class _Noise:
    def __init__(self, stock: Recording, myelin: Recording, control: Recording) -> None:
        self._stock, self._myelin, self._control = stock, myelin, control
        # In how many of a task's results each field varies between the stock runs.
        self._places = collections.Counter((each.key.identity, each.path) for each in differences(stock, control))
        self._reordered = any(path == ORDER for _, path in self._places)
        # Differences come entry by entry.
        self._varying = functools.lru_cache(maxsize=1)(self._varying_in)

    def explains(self, difference: Difference) -> bool:
        key, path = difference.key, difference.path
        if path == ORDER:
            return self._reordered
        if path in (STATUS, MISSING, EXTRA):
            stock, myelin, control = (_status(key, each) for each in (self._stock, self._myelin, self._control))
            if myelin == control:
                return True
            # However much stock varies, it did not do this.
            if myelin in _BAD:
                return False
            if stock != control:
                return True
        elif key not in self._control.entries or path in self._varying(key):
            return True
        # A random choice among a few values gives some hosts the same one twice. A random line is never there twice.
        return self._places[key.identity, path] >= (1 if key.host is None and path in (MISSING, EXTRA) else 2)

    def _varying_in(self, key: Key) -> set[str]:
        """The paths that the control does not confirm, and those below one whose keys or length vary."""
        stock, myelin, control = (each.fields(key) for each in (self._stock, self._myelin, self._control))
        varying = {path for path, field in stock.items() if path not in control or control[path].digest != field.digest}
        varying |= control.keys() - stock.keys()
        # Keys that only the first run has are its own doing. Keys that only the control has are random.
        unsteady = {path for path in varying & stock.keys() if stock[path].kind != "mapping"}
        unsteady |= {control[path].parent or "" for path in control.keys() - stock.keys()}
        return varying | {path for path, field in myelin.items() if path not in stock and field.parent in unsteady}


def _status(key: Key, recording: Recording) -> str | None:
    stored = recording.entries.get(key)
    return stored and (stored.entry.status or "present")

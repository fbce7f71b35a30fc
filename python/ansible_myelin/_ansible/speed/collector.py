"""Collecting the controller's garbage less often during a play. Nothing is cached.

Nearly all that a job makes is freed at once. A full collection walks the whole inventory and playbook, and writes to
every page that the controller shares with its workers.
"""

import gc
from typing import Any

from ansible_myelin._ansible.speed import events

SEAMS = ()

_YOUNG_OBJECTS = 10_000

_outside_play: list[tuple[int, int, int]] = []


def _on_play_changed(strategy: Any) -> None:
    if _outside_play:
        gc.set_threshold(*_outside_play.pop())
    # Zero means that somebody has turned collection off.
    if strategy is not None and 0 < gc.get_threshold()[0] < _YOUNG_OBJECTS:
        _outside_play.append(gc.get_threshold())
        gc.set_threshold(_YOUNG_OBJECTS)


def install() -> None:
    events.play_changed.append(_on_play_changed)

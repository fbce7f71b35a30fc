"""Finding who called for a deprecation warning without reading the source of every frame of the stack.

A role that uses a deprecated feature in a template pays this at each render. Nothing is cached.
"""

import inspect
import sys
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import Any

from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._patching import replaces

_STACK = "ansible.module_utils._internal._stack:"


def _describe(frame: FrameType) -> inspect.FrameInfo:
    # Ansible reads only the frame and the name of its file.
    place = inspect.getframeinfo(frame, context=0)
    return inspect.FrameInfo(frame, *place, positions=place.positions)


class _Inspect:
    """Stands in for `inspect`, and describes each frame only when it is reached."""

    def __init__(self, optimisation: Optimisation) -> None:
        self._optimisation = optimisation

    def __getattr__(self, name: str) -> Any:
        return getattr(inspect, name)

    def stack(self) -> Iterator[inspect.FrameInfo]:
        self._optimisation.hits += 1
        return map(_describe, [frame for frame, _ in traceback.walk_stack(sys._getframe(1))])


class Callers(Optimisation):
    name = "callers"
    releases = features.WITH_DATA_TAGS
    relies_on = (_STACK + "iter_stack", _STACK + "caller_frame")

    @replaces(_STACK + "_inspect", "A deprecation's caller is found without reading every frame's source")
    def lazy_stack(self, _: object) -> _Inspect:
        return _Inspect(self)

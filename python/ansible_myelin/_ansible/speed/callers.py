"""Finding who called for a deprecation warning without reading the source of every frame of the stack.

A role that uses a deprecated feature in a template pays this at each render. Nothing is cached.
"""

import inspect
import sys
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import Any

from ansible_myelin._ansible.speed.events import hits

SEAMS = (
    "ansible.module_utils._internal._stack:iter_stack",
    "ansible.module_utils._internal._stack:_inspect.stack",
)


def _describe(frame: FrameType) -> inspect.FrameInfo:
    # Ansible reads only the frame and the name of its file.
    place = inspect.getframeinfo(frame, context=0)
    return inspect.FrameInfo(frame, *place, positions=place.positions)


class _Inspect:
    """Stands in for `inspect`, and describes each frame only when it is reached."""

    def __getattr__(self, name: str) -> Any:
        return getattr(inspect, name)

    def stack(self) -> Iterator[inspect.FrameInfo]:
        hits["callers"] += 1
        return map(_describe, [frame for frame, _ in traceback.walk_stack(sys._getframe(1))])


def install() -> None:
    from ansible.module_utils._internal import _stack

    _stack._inspect = _Inspect()

"""Making each of Mitogen's action classes once. It makes a new one at each look-up, five times a job.

A class is keyed by its name and its bases, which are all that it is made from, so it is never stale.
"""

import functools
from typing import Any

from ansible_myelin._patching import Function, Need, PatchSet, Process, replaces


@functools.lru_cache(maxsize=1024)
def _subclass(name: str, bases: tuple[type, ...]) -> type:
    return type(name, bases, {})


def _type(*args: Any) -> Any:
    return _subclass(*args[:2]) if len(args) == 3 and not args[2] else type(*args)


class ActionClasses(PatchSet):
    name = "action_classes"
    need = Need.SPEED
    processes = Process.CONTROLLER | Process.WORKER
    relies_on = ("ansible_mitogen.strategy:wrap_action_loader__get_with_context",)

    @replaces("ansible_mitogen.strategy:type", "Each of Mitogen's action classes is made once", is_new=True)
    def remembering_type(self, _: object) -> Function:
        return _type

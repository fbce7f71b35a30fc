"""Private copies of playbook objects for one job, which validates and rewrites them as it runs."""

import copy
from typing import Any

from ansible.playbook.loop_control import LoopControl

# Most keywords are unset, and hold None or the class that marks them so.
_USUAL_SCALARS = frozenset({type(None), type, bool, int, str})


def shallow(original: Any) -> Any:
    twin = object.__new__(type(original))
    vars(twin).update(vars(original))
    return twin


def of_object(original: Any) -> Any:
    """A copy with its own top-level containers. The job's `Watch` on the original detects deeper changes."""
    twin = shallow(original)
    state = vars(twin)
    for name, value in state.items():
        if (kind := type(value)) in _USUAL_SCALARS:
            continue
        if kind is list or kind is dict:
            state[name] = value.copy()
        elif isinstance(value, (list, dict)) and name != "_ds":
            state[name] = copy.copy(value)
    if isinstance(control := state.get("_loop_control"), LoopControl):
        state["_loop_control"] = of_object(control)
    return twin


def flattened(task: Any) -> Any:
    """A copy of the task, with what it inherits worked out, for its jobs to copy in turn."""
    flat = link = of_task(task)
    while link is not None:
        # Nothing inherits through a dynamic include, so flattening one changes nothing but the time.
        if link is flat or not getattr(link, "statically_loaded", True):
            link.squash()
        link = link._parent
    return flat


def of_task(task: Any) -> Any:
    """Validating a task validates its parents too, so they are copied with it."""
    first = child = of_object(task)
    plays: dict[int, Any] = {}
    while child._parent is not None:
        child._parent = child = of_object(child._parent)
        if (play := vars(child).get("_play")) is not None:
            if id(play) not in plays:
                plays[id(play)] = shallow(play)
            child._play = plays[id(play)]
    return first

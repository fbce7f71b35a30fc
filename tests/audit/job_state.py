"""The picture of all that a job is given. A fork of the controller and the job's worker each take one."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from ansible.playbook.base import FieldAttributeBase, Sentinel
from ansible.playbook.task import Task

from . import pictures
from .pictures import Camera, Picture

_STORES = ("_nonpersistent_fact_cache", "_vars_cache")
# By the name of a class. Only a strategy reads the lists of other tasks and its own book-keeping.
_NOT_COMPARED = {
    "Block": {"_block", "_rescue", "_always"},
    "Play": {"_tasks", "_pre_tasks", "_post_tasks", "_handlers", "role_cache"},
    "Role": {
        "_task_blocks",
        "_handler_blocks",
        "_compiled_handler_blocks",
        "_had_task_run",
        "_completed",
        "_hash",
    },
    "Handler": {"notified_hosts"},
    # A task that has none gets a new one at each read.
    "LoopControl": {"_uuid"},
    # Its keywords are compared as they are inherited, which is all that squashing does.
    "Task": {"_squashed"},
}


class Names(NamedTuple):
    """What the controller has read from disk. Asking a worker for more would make it read more."""

    facts: list[str]
    files: list[str]


class Expectation(NamedTuple):
    picture: Picture
    names: Names
    # What changed on disk before this time, in nanoseconds, changed before the job in any run of the playbook.
    settled: int


def facts_in_memory(manager: Any) -> dict[str, Any]:
    cache = manager._fact_cache
    plugin = getattr(cache, "_plugin", None) or getattr(cache, "__wrapped__", cache)
    memory = getattr(plugin, "_cache", None)
    return memory if isinstance(memory, dict) else {}


def names_in(manager: Any) -> Names:
    keys = facts_in_memory(manager)
    # A persistent cache puts the version of its format before each name.
    facts = [name for name in (*manager._inventory.hosts, "localhost") if name in keys or f"s1_{name}" in keys]
    return Names(list(map(pictures.plain, facts)), list(map(pictures.plain, manager._loader._FILE_CACHE)))


def digest_ahead(manager: Any) -> None:
    """In the controller, so that each of its forks need not. It reads only plain containers."""
    for holder in (*(getattr(manager, name) for name in _STORES), facts_in_memory(manager)):
        for values in holder.values():
            _stored(values)
    for contents in manager._loader._FILE_CACHE.values():
        pictures.digest(contents)


def take(manager: Any, names: Names, *, variables: Any, task: Any, host: Any, play_context: Any) -> Picture:
    camera = Camera()
    files = manager._loader._FILE_CACHE
    parts = {
        "variables": camera(variables),
        "host": _host(camera, host),
        "play_context": _playbook_object(camera, play_context),
        **{path: _playbook_object(camera, thing) for path, thing in _lineage(task)},
        "inventory": _inventory(camera, manager._inventory),
        "facts": pictures.of_entries({name: _stored(_facts(manager, name)) for name in names.facts}),
        "parsed_files": pictures.of_entries({key: pictures.digest(files[key]) for key in names.files if key in files}),
        "base_folder": pictures.plain(manager._loader.get_basedir()),
        "environment": camera(dict(sorted(os.environ.items()))),
    }
    for name in _STORES:
        store = getattr(manager, name)
        parts[name] = pictures.of_entries({key: _stored(values) for key in sorted(store) if (values := store.get(key))})
    return pictures.of_parts(parts)


def _facts(manager: Any, host_name: str) -> Any:
    try:
        return manager._fact_cache.get(host_name)
    except KeyError:
        return None


def _stored(values: Any) -> Picture:
    if not isinstance(values, dict) or not values:
        return None
    return pictures.of_entries({name: pictures.digest(value) for name, value in values.items()}, Camera())


def _lineage(task: Any) -> Iterator[tuple[str, Any]]:
    path, link, seen = "task", task, set()
    while link is not None:
        yield path, link
        for name in ("_role", "_play"):
            if (other := vars(link).get(name)) is not None and (name, other._uuid) not in seen:
                seen.add((name, other._uuid))
                yield f"{path}.{name}", other
        path, link = f"{path}._parent", link._parent


def _playbook_object(camera: Camera, thing: Any) -> Picture:
    state = dict(vars(thing))
    # Reading a keyword can store its default.
    twin = object.__new__(type(thing))
    vars(twin).update(state)
    for name, field in thing.fattributes.items():
        if isinstance(thing, Task):
            state[f"_{name}"] = getattr(twin, name)
        elif state.get(f"_{name}", Sentinel) is Sentinel:
            state[f"_{name}"] = field.default() if callable(field.default) else field.default
    for kind in type(thing).__mro__:
        for name in _NOT_COMPARED.get(kind.__name__, ()):
            state.pop(name, None)
    parts = {name: camera(state[name]) for name in sorted(state) if name != "_ds" or isinstance(thing, Task)}
    if not isinstance(thing, Task) and isinstance(state.get("_ds"), dict):
        # A job reads only its type and its position in the file, for errors.
        parts["_ds"] = camera.outline(state["_ds"])
    if isinstance(control := state.get("_loop_control"), FieldAttributeBase):
        parts["_loop_control"] = _playbook_object(camera, control)
    return pictures.of_parts(parts, type(thing).__name__)


def _host(camera: Camera, host: Any) -> Picture:
    groups = sorted(group.name for group in host.groups)
    return camera.attributes({"name": host.name, "address": host.address, "vars": host.vars, "groups": groups})


def _group(camera: Camera, group: Any) -> Picture:
    names = ("vars", "hosts", "child_groups", "parent_groups", "depth", "priority")
    return camera.attributes({name: getattr(group, name) for name in names})


def _inventory(camera: Camera, inventory: Any) -> Picture:
    # The manager's property of this name would make it.
    localhost = inventory._inventory.localhost
    return pictures.of_parts(
        {
            "hosts": pictures.of_entries({name: _host(camera, host) for name, host in inventory.hosts.items()}),
            "groups": pictures.of_entries({name: _group(camera, group) for name, group in inventory.groups.items()}),
            "localhost": localhost and _host(camera, localhost),
            "_restriction": camera(inventory._restriction),
            "_subset": camera(inventory._subset),
        }
    )

"""How a pickle in the journal names what a worker has already. Its reader puts a method in each name's place."""

from typing import Any


class PlaybookObject:
    """Given a number and a class."""


class StoredValue:
    """Given a place."""


class SharedValue:
    """Given a number and a value. Each pickle that has the number gets the value that was read first."""


class InheritedObject:
    """Given an index into `inherited_objects`."""


class InventoryHost:
    """Given a name."""


def inherited_objects(manager: Any) -> list[Any]:
    """What pickles refer to by index, and workers have by fork."""
    vault = manager._loader._vault
    passwords = [secret for _, secret in vault.secrets or ()]
    return [manager, manager._inventory, manager._loader, manager._hostvars, vault, *passwords]


def is_ansibles(kind: type) -> bool:
    """Users' plugins are imported under `ansible.plugins` too."""
    return kind.__module__.startswith("ansible.") and not kind.__module__.startswith("ansible.plugins.")

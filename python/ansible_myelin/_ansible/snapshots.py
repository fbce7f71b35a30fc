"""Snapshots of variables, whose cost grows with their size only if somebody could change them deep down."""

from ansible_myelin import _native

# Whether the controller runs a callback or a strategy that is not vetted. Ansible itself changes only the top levels.
is_thorough = False


def of_variables(*mappings: object) -> _native.Snapshot:
    return _native.Snapshot.of_variables(mappings, is_thorough)

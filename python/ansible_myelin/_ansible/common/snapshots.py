"""Snapshots of variables, whose cost grows with their size only if somebody could change them deep down."""

from ansible_myelin import _native


class Snapshots:
    # Whether the controller runs a callback or a strategy that is not vetted. Ansible changes only the top levels.
    is_thorough = False
    # Whether it has run a filter, a test or a lookup that is not.
    has_run_plugin = False

    def of_variables(self, *mappings: object) -> _native.Snapshot:
        return _native.Snapshot.of_variables(mappings, self.is_thorough or self.has_run_plugin)

"""Snapshots of variables. They cover nested values in full only if the controller runs unvetted code."""

from ansible_myelin import _native


class Snapshots:
    # Whether the controller runs a callback or a strategy that is not vetted. Ansible changes only the top levels.
    is_thorough = False
    # Whether the controller has run an unvetted filter, test or lookup.
    has_run_plugin = False

    def of_variables(self, *mappings: object) -> _native.Snapshot:
        return _native.Snapshot.of_variables(mappings, self.is_thorough or self.has_run_plugin)

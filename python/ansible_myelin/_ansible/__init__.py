"""The adapter for ansible-core. `compat/support.py` and each `PatchSet` list the internals that it uses."""

"""On a target, under `transport = mitogen`. These files are sent as source, and need only Python 3.7.

`login` runs in Mitogen's context. For each user and environment it keeps an `interpreter`, which forks for each module.
"""

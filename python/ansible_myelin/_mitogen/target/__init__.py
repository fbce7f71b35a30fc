"""On a target, under `transport = mitogen`. These files are sent as source, and need Linux and Python 3.8.

`login` runs in Mitogen's context, and starts each of stock's commands as sshd would. A module's Python first runs
`handover`, which looks for a warm `interpreter` that was started in just the same way.
"""

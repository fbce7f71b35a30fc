"""The agent's log. It avoids `logging`, whose configuration in a run belongs to Ansible."""

import contextlib
import sys


def log(message: str) -> None:
    # A log reader that has gone is no reason to stop applying the playbook.
    with contextlib.suppress(OSError):
        sys.stderr.write(f"myelin agent: {' '.join(message.splitlines())}\n")
        sys.stderr.flush()

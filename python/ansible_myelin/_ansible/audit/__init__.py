"""A slow check, for tests, that each job behaves as if it had been forked. See docs/audit.md.

It works from what Ansible and Python hold, and from none of the lists of the code that it checks.
"""

from ansible_myelin._ansible.audit import bugs, controller, effects, hits, lookups, worker


def install() -> None:
    """Call it after everything else is installed, so that it sees what the rest does."""
    bugs.install()
    effects.install()
    lookups.install()
    hits.install()
    controller.install()
    worker.install()

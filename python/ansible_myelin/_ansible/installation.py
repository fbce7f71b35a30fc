"""What the controller, its workers and the optimisations share, from when Myelin is turned on."""

from ansible_myelin._ansible.common.snapshots import Snapshots
from ansible_myelin._ansible.common.warned import Warnings
from ansible_myelin._ansible.plugins.vetting import Vetting
from ansible_myelin._pool.shared_cache import SharedCache
from ansible_myelin._settings import Settings


class Installation:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.vetting = Vetting(settings.trusted_plugins)
        self.warnings = Warnings()
        self.snapshots = Snapshots()
        self.shared_cache = SharedCache()
        # Whether a function that kept workers rely on is not as Myelin knows it.
        self.upstream_has_changed = False

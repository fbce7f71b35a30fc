"""The setting `enabled`, which is read before anything else of Myelin's, or most of Ansible, is imported."""

import sys

from ansible_myelin import _settings


def is_enabled() -> bool:
    if constants := sys.modules.get("ansible.constants"):
        return _settings.is_enabled(constants.CONFIG_FILE)
    # Ansible's programs import their constants themselves, to report a bad configuration in their own way.
    from ansible.config.manager import find_ini_config_file

    return _settings.is_enabled(find_ini_config_file())

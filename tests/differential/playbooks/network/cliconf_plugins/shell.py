"""Treat a login shell as a network device."""

from ansible_collections.ansible.netcommon.plugins.cliconf import default

DOCUMENTATION = "name: shell"


class Cliconf(default.Cliconf):
    pass

from ansible.plugins.connection import local
from meddling import meddle

DOCUMENTATION = local.DOCUMENTATION


class Connection(local.Connection):
    transport = "meddle"

    def exec_command(self, cmd, in_data=None, sudoable=True):
        return 0, meddle().encode(), b""

"""Make threads change places as often as Python can. Workers inherit the interval."""

import sys

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "switch_often"

    def v2_playbook_on_play_start(self, play):
        sys.setswitchinterval(1e-6)

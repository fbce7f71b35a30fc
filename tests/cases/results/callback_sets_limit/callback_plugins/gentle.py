import os
import resource

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "gentle"

    def v2_playbook_on_play_start(self, play):
        if play.name == "gentle":
            os.nice(1)
            resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 30, 1 << 30))

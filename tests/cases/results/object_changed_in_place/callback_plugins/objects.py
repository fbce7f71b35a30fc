import collections

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"

    def v2_playbook_on_play_start(self, play):
        table = [[1, 2, 3] for _ in range(2000)]
        box = {"queue": collections.deque([1, 2, 3]), "buffer": bytearray(b"abc"), "table": table}
        play.get_variable_manager().extra_vars["box"] = box

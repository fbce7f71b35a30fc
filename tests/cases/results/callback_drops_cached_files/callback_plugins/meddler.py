from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "meddler"

    def v2_playbook_on_play_start(self, play):
        self.manager = play.get_variable_manager()

    def v2_playbook_on_task_start(self, task, is_conditional):
        if task.name == "reload":
            self.manager._loader._FILE_CACHE.clear()

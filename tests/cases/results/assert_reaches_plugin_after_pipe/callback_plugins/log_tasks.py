import task_log
from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "log_tasks"

    def v2_playbook_on_task_start(self, task, is_conditional):
        task_log.NAMES.append(str(task.name))

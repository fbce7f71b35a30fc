import seen
from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"

    def v2_playbook_on_task_start(self, task, is_conditional):
        seen.TASKS.append(task.name)

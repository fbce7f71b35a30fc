from ansible import context
from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "meddler"

    def v2_playbook_on_task_start(self, task, is_conditional):
        context.CLIARGS._store["ssh_extra_args"] = f"-o SetEnv=TASK={task.name}"

from ansible.executor.task_executor import TaskExecutor
from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "tracing"

    def __init__(self):
        super().__init__()
        self.span = None
        run = TaskExecutor.run

        def traced(executor):
            executor._task.args["msg"] = self.span
            return run(executor)

        TaskExecutor.run = traced

    def v2_playbook_on_task_start(self, task, is_conditional):
        self.span = task.get_name()

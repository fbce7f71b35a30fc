import os

from ansible.executor.task_executor import TaskExecutor
from ansible.plugins.callback import CallbackBase

original = TaskExecutor.run


def run(self):
    with open(os.environ["PATCH_LOG"], "a") as log:
        log.write("run\n")
    return original(self)


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"

    def v2_playbook_on_task_start(self, task, is_conditional):
        if task.name == "Patch now":
            TaskExecutor.run = run

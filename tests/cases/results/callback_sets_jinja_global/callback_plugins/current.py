from ansible.plugins.callback import CallbackBase
from jinja2.defaults import DEFAULT_NAMESPACE


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "current"

    def v2_playbook_on_task_start(self, task, is_conditional):
        DEFAULT_NAMESPACE["task_name"] = str(task.name)

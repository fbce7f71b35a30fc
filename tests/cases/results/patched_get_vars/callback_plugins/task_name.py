import functools

from ansible.plugins.callback import CallbackBase
from ansible.vars.manager import VariableManager

get_vars = VariableManager.get_vars
last = ["none"]


@functools.wraps(get_vars)
def with_last_task(*args, **kwargs):
    variables = get_vars(*args, **kwargs)
    variables["last_task"] = last[0]
    return variables


VariableManager.get_vars = with_last_task


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "task_name"

    def v2_runner_on_ok(self, result):
        last[0] = result.task_name

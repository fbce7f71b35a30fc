from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "meddler"

    def v2_runner_on_ok(self, result):
        result._host.set_variable("last_task", result.task_name)

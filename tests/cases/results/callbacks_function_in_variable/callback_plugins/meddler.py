from ansible.plugins.callback import CallbackBase

TASKS = []


def tasks_so_far():
    return " ".join(TASKS)


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "meddler"

    def v2_playbook_on_play_start(self, play):
        play.get_variable_manager().extra_vars["tasks_so_far"] = tasks_so_far

    def v2_playbook_on_task_start(self, task, is_conditional):
        TASKS.append(task.name)

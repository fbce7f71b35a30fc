from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "meddler"

    def v2_playbook_on_play_start(self, play):
        self.manager = play.get_variable_manager()

    def v2_playbook_on_task_start(self, task, is_conditional):
        inventory = self.manager._inventory
        if task.name == "first":
            inventory.add_group("done")
            inventory.groups["done"].set_variable("stage", "done")

    def v2_runner_on_ok(self, result):
        if result.task_name == "second":
            self.manager._inventory.groups["done"].add_host(result._host)

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"

    def v2_playbook_on_play_start(self, play):
        self.manager = play.get_variable_manager()

    def v2_runner_on_start(self, host, task):
        first = self.manager._inventory.get_host("h1")
        if host.name == "h3" and task.name == "in_inventory":
            first.vars["in_inventory"] = ["changed"]
        elif host.name == "h3" and task.name in ("from_file", "in_store"):
            self.manager.get_vars(host=first)[task.name].append("changed")

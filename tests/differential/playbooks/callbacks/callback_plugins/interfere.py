"""Change the controller's state when the task that is named after the change starts."""

import os

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "interfere"

    def v2_playbook_on_play_start(self, play):
        self.play = play

    def v2_playbook_on_task_start(self, task, is_conditional):
        manager = self.play.get_variable_manager()
        inventory = manager._inventory
        match task.name:
            case "arguments":
                task.args["msg"] = "changed by a callback"
            case "condition":
                task.when = [False]
            case "environ":
                os.environ["FROM_CALLBACK"] = "environ"
            case "manager":
                manager.set_host_variable("h2", "by_manager", "manager")
            case "host":
                inventory.get_host("h2").set_variable("by_host", "host")
            case "group":
                inventory.groups["all"].set_variable("by_group", "group")
            case "inventory":
                inventory.add_host("late", "all")
            case "extra":
                manager.extra_vars["by_extra"] = "extra"
            case "play":
                self.play.vars["by_play"] = "play"
            case "directory and umask":
                os.chdir("/")
                os.umask(0o27)

    def v2_runner_on_start(self, host, task):
        match task.name:
            case "arguments of each host":
                task.args["msg"] = f"changed for {host.name}"
            case "environ of each host":
                os.environ["FROM_CALLBACK"] = host.name

"""Tells a shared role whether the play that uses it has a handler of some name."""

from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp=None, task_vars=None):
        names = [handler.name for block in self._task.get_play().handlers for handler in block.block]
        return {"changed": self._task.args["handler"] in names, "handlers": names}

from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        group = self._task.get_variable_manager()._inventory.groups["ungrouped"]
        group.calls = getattr(group, "calls", 0) + 1
        return {"failed": group.calls != 1}

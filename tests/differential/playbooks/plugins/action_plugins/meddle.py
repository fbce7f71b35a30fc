from ansible.plugins.action import ActionBase
from ansible.utils.display import Display
from meddling import meddle


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        task_vars["shared"].append(task_vars["number"])
        task_vars["planted"] = True
        Display().warning("the same warning from every host")
        Display().warning(f"a warning from {task_vars['inventory_hostname']}")
        Display().display(f"a line from {task_vars['inventory_hostname']}")
        return {"found": meddle(), "shared": list(task_vars["shared"])}

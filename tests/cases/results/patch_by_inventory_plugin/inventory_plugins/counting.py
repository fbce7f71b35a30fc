from ansible.executor.task_executor import TaskExecutor
from ansible.plugins.inventory import BaseInventoryPlugin

run, calls = TaskExecutor.run, []


def counted(self):
    calls.append(self)
    self._task.args["msg"] = f"call {len(calls)}"
    return run(self)


TaskExecutor.run = counted


class InventoryModule(BaseInventoryPlugin):
    def parse(self, inventory, loader, path, cache=True):
        inventory.add_host("h1")

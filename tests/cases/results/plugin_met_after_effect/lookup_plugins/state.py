import seen
from ansible.executor.process import worker
from ansible.plugins.lookup import LookupBase


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        has_tasks = bool(worker.current_worker._task.get_play().tasks)
        return [f"{seen.TASKS[-1]}, {has_tasks}"]

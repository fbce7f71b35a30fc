"""Where a worker's life begins."""

from ansible_myelin._ansible.common import events
from ansible_myelin._ansible.installation import Installation
from ansible_myelin._ansible.protocol.job import Inherited
from ansible_myelin._ansible.worker import execution
from ansible_myelin._ansible.worker.runner import JobRunner
from ansible_myelin._patching import Need, PatchSet, Process
from ansible_myelin._pool.jobs import Start
from ansible_myelin._pool.worker import serving
from ansible_myelin._pool.worker.port import Port

_WORKER = "ansible.executor.process.worker:WorkerProcess."


class Worker(PatchSet):
    name = "kept_worker"
    need = Need.KEPT_WORKERS
    processes = Process.WORKER
    purpose = "A kept worker does for each job what the strategy, the fork and `run` do in stock"
    relies_on = (
        *(_WORKER + name for name in ("__init__", "start", "run", "_run", "_detach")),
        "ansible.executor.task_queue_manager:FinalQueue",
        "ansible.plugins.strategy:StrategyBase._queue_task",
        "ansible.playbook.base:FieldAttributeBase.squash",
        "ansible.plugins.strategy:StrategyBase._process_pending_results",
        "ansible.playbook.task:Task.post_validate",
        "ansible.playbook.task:Task._get_parent_attribute",
        "ansible.playbook.block:Block._get_parent_attribute",
    )

    def __init__(self, installation: Installation) -> None:
        self._installation = installation

    def main(self, start: Start) -> None:
        serving.main(self, start)

    def make_runner(self, inherited: Inherited, port: Port) -> JobRunner:
        assert inherited.journal is not None
        return JobRunner(inherited.arguments, inherited.journal, port, self._installation)

    def run_forked(self, inherited: Inherited, port: Port) -> None:
        events.job_began()
        events.after_forking()
        events.job_has_variables(inherited.arguments["task_vars"])
        execution.run_as_stock(inherited.arguments, port)

"""`ansible_mitogen.process` on Myelin's native layer. A strategy plugin may import this in its place.

What is not about processes is Mitogen's own, so that its connection plugins and this module share one state.
"""

from ansible_mitogen.process import (
    LOG,
    MAX_MESSAGE_SIZE,
    Binding,
    Broker,
    WorkerModel,
    get_cpu_count,
    get_worker_model,
    getenv_int,
    increase_open_file_limit,
    save_pid,
    set_worker_model,
    setup_pool,
    shutting_down_msg,
    worker_model_msg,
)

from ansible_myelin._ansible.enabled import is_enabled as _is_enabled


def _is_on() -> bool:
    if not _is_enabled():
        return False
    from ansible_myelin._mitogen import support

    return support.problem() is None


if _is_on():
    from ansible_myelin._mitogen.controller.mux_process import MuxProcess
    from ansible_myelin._mitogen.model import ClassicBinding, ClassicWorkerModel, common_setup, get_classic_worker_model
else:
    # If Myelin stands down, it says why when a play begins with the switch on.
    from ansible_mitogen.process import (  # type: ignore[no-redef]
        ClassicBinding,
        ClassicWorkerModel,
        MuxProcess,
        common_setup,
        get_classic_worker_model,
    )

__all__ = [
    "LOG",
    "MAX_MESSAGE_SIZE",
    "Binding",
    "Broker",
    "ClassicBinding",
    "ClassicWorkerModel",
    "MuxProcess",
    "WorkerModel",
    "common_setup",
    "get_classic_worker_model",
    "get_cpu_count",
    "get_worker_model",
    "getenv_int",
    "increase_open_file_limit",
    "save_pid",
    "set_worker_model",
    "setup_pool",
    "shutting_down_msg",
    "worker_model_msg",
]

"""Change the controller's circumstances as a task starts, in the way that the task's name says."""

import contextlib
import os
import resource
import sys

from ansible.plugins.callback import CallbackBase


def tasks_of_this_user():
    import psutil

    everyone = psutil.process_iter(["uids", "num_threads"])
    return sum(each.info["num_threads"] for each in everyone if each.info["uids"].real == os.getuid())


def end_next_children(count):
    left = [count]
    os.register_at_fork(
        after_in_parent=lambda: left.append(left.pop() - 1),
        after_in_child=lambda: left[0] > 0 and os._exit(3),
    )


def end_if_doomed():
    """The next child to be forked after the file in DOOMED appears takes the file away, and dies."""
    with contextlib.suppress(FileNotFoundError):
        os.unlink(os.environ["DOOMED"])
        os._exit(3)


if "DOOMED" in os.environ:
    os.register_at_fork(after_in_child=end_if_doomed)


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "tamper"

    def __init__(self):
        super().__init__()
        self.seen = set()

    def v2_playbook_on_task_start(self, task, is_conditional):
        # Under `free`, a task starts once for each host.
        if task.get_name() in self.seen:
            return
        self.seen.add(task.get_name())
        match task.get_name().split():
            case ["Room", "for", count, "processes"]:
                hard = resource.getrlimit(resource.RLIMIT_NPROC)[1]
                resource.setrlimit(resource.RLIMIT_NPROC, (tasks_of_this_user() + int(count), hard))
            case ["Next", count, "children", "die"]:
                end_next_children(int(count))
            case ["Limit", "results", "to", size]:
                sys.modules["ansible_myelin._pool.worker.port"].LARGEST_MESSAGE = int(size)
            case ["Take", count, "descriptors"]:
                for _ in range(int(count)):
                    os.open(os.devnull, os.O_RDONLY)

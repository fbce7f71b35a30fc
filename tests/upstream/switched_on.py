"""`switched_on.py TRACES PROGRAM ARGS` runs one of Ansible's programs with Myelin on, and a trace of its own.

Targets choose their own callbacks and configuration, so the usual switch would not reach them all.
"""

import os
import runpy
import sys
import uuid

import ansible.cli  # noqa: F401  Ansible's programs import this first.
from ansible.executor.task_queue_manager import TaskQueueManager

import ansible_myelin

traces, *sys.argv = sys.argv[1:]
load_callbacks = TaskQueueManager.load_callbacks


def switch_on_with_the_callbacks(manager):
    os.environ["MYELIN_TRACE"] = os.path.join(traces, f"{uuid.uuid4()}.json")
    ansible_myelin.install()
    load_callbacks(manager)


TaskQueueManager.load_callbacks = switch_on_with_the_callbacks
runpy.run_path(sys.argv[0], run_name="__main__")

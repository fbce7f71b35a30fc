"""A stand-in for the one of Ansible's programs whose name it is given, with Myelin on and records of its own.

Targets choose their own callbacks and configuration, so the usual switch would not reach them all.
"""

import os
import runpy
import sys
import uuid
from pathlib import Path

import ansible.cli  # noqa: F401  Ansible's programs import this first.
from ansible.executor.task_queue_manager import TaskQueueManager

import ansible_myelin

records = Path(__file__).resolve().parents[1] / "records"
load_callbacks = TaskQueueManager.load_callbacks


def switch_on_with_the_callbacks(manager):
    stem = records / uuid.uuid4().hex
    os.environ.update(MYELIN_TRACE=f"{stem}.trace", MYELIN_REPORT=f"{stem}.report")
    ansible_myelin.install()
    load_callbacks(manager)


TaskQueueManager.load_callbacks = switch_on_with_the_callbacks
runpy.run_path(str(Path(sys.executable).with_name(Path(__file__).name)), run_name="__main__")

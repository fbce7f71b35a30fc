"""Run several TaskQueueManagers in one program, with one inventory and one set of variables."""

import os

from ansible import context
from ansible.executor.task_queue_manager import TaskQueueManager
from ansible.inventory.manager import InventoryManager
from ansible.module_utils.common.collections import ImmutableDict
from ansible.parsing.dataloader import DataLoader
from ansible.playbook import Playbook
from ansible.plugins.loader import init_plugin_loader
from ansible.vars.manager import VariableManager

init_plugin_loader()
context.CLIARGS = ImmutableDict(connection="local", forks=2, verbosity=0)
if "MYELIN_REQUIRED" in os.environ:
    import ansible_myelin

    ansible_myelin.install()
    ansible_myelin.install()

loader = DataLoader()
inventory = InventoryManager(loader, [os.environ["ANSIBLE_INVENTORY"]])
variables = VariableManager(loader, inventory)
first, second = (TaskQueueManager(inventory, variables, loader, {}, forks=2) for _ in range(2))


def play_on(manager):
    (play,) = Playbook.load("count.yml", variables, loader).get_plays()
    print("result", int(manager.run(play)))


for manager in (first, second, first):
    play_on(manager)
first.cleanup()
play_on(second)
second.cleanup()

third = TaskQueueManager(inventory, variables, loader, {}, forks=2)
play_on(third)
third.cleanup()

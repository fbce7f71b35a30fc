"""`mitogen_linear`, with every process free to run on any CPU."""

import ansible_mitogen.affinity
from ansible_mitogen.plugins.strategy import mitogen_linear

ansible_mitogen.affinity.policy = ansible_mitogen.affinity.Policy()


class StrategyModule(mitogen_linear.StrategyModule):
    pass

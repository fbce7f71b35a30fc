from ansible.plugins.strategy.linear import StrategyModule as Linear
from ansible_mitogen.strategy import StrategyMixin

import ansible_myelin
from ansible_myelin import process

ansible_myelin.install()


class StrategyModule(StrategyMixin, Linear):
    def _get_worker_model(self):
        return process.get_classic_worker_model()

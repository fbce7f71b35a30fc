import pickle

from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        manager = pickle.loads(pickle.dumps(task_vars["hostvars"]))._variable_manager
        assert manager._fact_cache["h2"]["mine"] == manager._nonpersistent_fact_cache["h2"]["mine"]
        return {"read": manager._fact_cache["h2"]["mine"]}

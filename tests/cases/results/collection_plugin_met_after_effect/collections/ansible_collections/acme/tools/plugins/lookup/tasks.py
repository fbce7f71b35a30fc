from ansible.plugins.lookup import LookupBase
from ansible_collections.acme.tools.plugins.plugin_utils import state


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        return [" ".join(state.TASKS)]

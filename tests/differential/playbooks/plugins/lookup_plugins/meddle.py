from ansible.plugins.lookup import LookupBase
from meddling import meddle


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        variables["shared"].append("lookup")
        return [meddle()]

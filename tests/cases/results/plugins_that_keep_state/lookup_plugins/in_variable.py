from ansible.plugins.lookup import LookupBase


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        variables["shared"]["calls"].append(0)
        return [len(variables["shared"]["calls"])]

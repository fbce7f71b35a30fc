from ansible.plugins.lookup import LookupBase

EDITION = "first"


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        return [EDITION]

from ansible.plugins.lookup import LookupBase

heard = []


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        heard.append(terms)
        return terms

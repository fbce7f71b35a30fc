from ansible.plugins.lookup import LookupBase


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        self._loader.calls = getattr(self._loader, "calls", 0) + 1
        return [self._loader.calls]

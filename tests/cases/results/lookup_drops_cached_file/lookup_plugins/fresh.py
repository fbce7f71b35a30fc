from ansible.plugins.lookup import LookupBase


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        self._loader._FILE_CACHE.pop(terms[0], None)
        return [self._loader.load_from_file(terms[0])]

import urllib.error
import urllib.request

from ansible.plugins.lookup import LookupBase


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        try:
            return [urllib.request.urlopen(terms[0]).status]
        except urllib.error.HTTPError as error:
            return [error.code]

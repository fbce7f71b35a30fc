from ansible.plugins.lookup import LookupBase

DOCUMENTATION = """
name: in_option
options:
  headers: {type: dict, default: {}, description: What is sent.}
"""


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        self.set_options(var_options=variables, direct=kwargs)
        headers = self.get_option("headers")
        headers[variables["inventory_hostname"]] = "token"
        return [len(headers)]

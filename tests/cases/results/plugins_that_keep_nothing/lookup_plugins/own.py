from ansible.plugins.lookup import LookupBase

DOCUMENTATION = """
name: own
options:
  suffix: {default: "!", description: What follows.}
"""


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        self.set_options(var_options=variables, direct=kwargs)
        return [terms[0] + self.get_option("suffix")]

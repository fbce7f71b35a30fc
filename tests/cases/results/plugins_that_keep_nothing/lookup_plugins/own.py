import os

from ansible.plugins.lookup import LookupBase

DOCUMENTATION = """
name: own
options:
  suffix: {default: "!", description: What follows.}
"""


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        self.set_options(var_options=variables, direct=kwargs)
        os.environ["OWN"] = os.environ.get("OWN", "") + self.get_option("suffix")
        return [terms[0] + os.environ["OWN"]]

from ansible.plugins.lookup import LookupBase


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        # Past the copies that templates get.
        value = variables["hostvars"]._variable_manager.extra_vars["box"][terms[0]]
        value = value[-1] if isinstance(value, list) else value
        length = len(value)
        value.pop()
        return [length]

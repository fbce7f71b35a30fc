import os

from ansible.plugins.lookup import LookupBase

PID = os.getpid()


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        with open(terms[0], "a+") as file:
            file.write(f"{PID}\n")
            file.seek(0)
            return [file.readlines().count(f"{PID}\n")]

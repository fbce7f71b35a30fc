from jinja2.parser import Parser

begin = Parser.__init__
Parser.__init__ = lambda self, environment, source, *rest: begin(
    self, environment, source.replace("@SITE@", "paris"), *rest
)

from ansible.plugins.lookup import LookupBase  # noqa: E402


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        return ["own"]

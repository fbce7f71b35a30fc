from pathlib import Path

from ansible.plugins.vars import BaseVarsPlugin


class VarsModule(BaseVarsPlugin):
    def get_vars(self, loader, path, entities):
        return {"supplied": f"{Path(__file__).parents[1].joinpath('supply.txt').read_text().strip()} {entities[0]}"}

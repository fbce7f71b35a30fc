import json
from collections import Counter

import pytest

from tests.differential.harness import compare

HITS_LOOKUP = """
    import json, os, sys
    from ansible.plugins.lookup import LookupBase

    class LookupModule(LookupBase):
        def run(self, terms, variables=None, **kwargs):
            if patching := sys.modules.get("ansible_myelin._patching"):
                with open(os.environ["HITS_FILE"], "a") as file:
                    hits = {each.name: getattr(each, "hits", 0) for each in patching.register.installed}
                    file.write(json.dumps(hits) + "\\n")
            return [""]
"""
HITS_CALLBACK = """
    import json, os, sys
    from ansible.plugins.callback import CallbackBase

    class CallbackModule(CallbackBase):
        CALLBACK_VERSION = 2.0
        CALLBACK_TYPE = "aggregate"

        def v2_playbook_on_stats(self, stats):
            if patching := sys.modules.get("ansible_myelin._patching"):
                with open(os.environ["HITS_FILE"], "a") as file:
                    hits = {each.name: getattr(each, "hits", 0) for each in patching.register.installed}
                    file.write(json.dumps(hits) + "\\n")
"""
REPORT_HITS = """    - {name: "Report hits [any lane]", debug: {msg: "{{ lookup('hits') }}"}}\n"""


@pytest.fixture
def as_on_stock(tmp_path):
    """Run `site.yml` on stock and on the pool, require the same outcome, and count each optimisation's hits."""

    def run(project, *args, in_controller=False, **options):
        if in_controller:
            project.write("callback_plugins/hits.py", HITS_CALLBACK)
        else:
            # In the same play, so that the workers that did the work are the ones that report.
            site = project.folder / "site.yml"
            site.write_text(site.read_text() + REPORT_HITS)
            project.write("lookup_plugins/hits.py", HITS_LOOKUP)
        hits = tmp_path / "hits.jsonl"
        env = {"HITS_FILE": hits, "MYELIN_TRUSTED_PLUGINS": "hits,recorder", **options.pop("env", {})}
        comparison = compare(project, "site.yml", *args, models=("pool",), env=env, **options)
        return comparison.stock, sum((Counter(json.loads(line)) for line in hits.read_text().splitlines()), Counter())

    return run

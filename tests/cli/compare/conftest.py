import json

import pytest

# Tells the sides apart by what is loaded, which is how a difference is planted. It also notes each run.
SIDE = """
import os, sys
def side(_):
    name = "myelin" if "ansible_myelin._native" in sys.modules else "stock"
    with open("sides", "a") as file:
        print(name, file=file)
    return name
class FilterModule:
    def filters(self):
        return {"side": side}
"""


@pytest.fixture
def project(make_project):
    project = make_project(hosts=2)
    project.env["ANSIBLE_CALLBACK_PLUGINS"] = None
    project.write("filter_plugins/side.py", SIDE)

    def playbook(*tasks, **play):
        """Task N, from 1, is on line N + 1."""
        head = json.dumps({"hosts": "all", "gather_facts": False, **play}).removesuffix("}")
        project.write("site.yml", f'- {head}, "tasks": [\n' + "".join(f"  {{{t}}},\n" for t in tasks) + "  ]}\n")

    def compare(*args, expect, **how):
        return json.loads(project.run("myelin", "compare", "--json", "site.yml", *args, **how).expect(expect).stdout)

    project.tasks, project.compare = playbook, compare
    return project

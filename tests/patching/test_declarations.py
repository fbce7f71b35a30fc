"""Every change to upstream goes through the register, and is listed."""

import ast
import sys

import pytest

from tests.structure.test_imports import SOURCE

UPSTREAM = ("ansible", "ansible_mitogen", "mitogen", "jinja2")
PLAY = "- {hosts: all, gather_facts: false, tasks: [assert: {that: number > 0}, ping: {}, observe: {}]}"
# Finds what in upstream's modules and classes is Myelin's code.
OBSERVER = """
import sys, types

def namespaces():
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in %r and isinstance(module, types.ModuleType):
            yield module
            # Asking one of six's lazy modules for any attribute imports it.
            classes = [each for each in vars(module).values() if issubclass(type(each), type)]
            yield from (each for each in classes if each.__module__ == name)

def is_myelins(value):
    value = value.__func__ if type(value) in (classmethod, staticmethod, types.MethodType) else value
    home = value.__globals__.get("__name__") if type(value) is types.FunctionType else type(value).__module__
    return str(home).startswith("ansible_myelin")

def found():
    from ansible_myelin._patching import register, targets
    patches = [patch for kind in subclasses() for patch in kind.patches() if patch.releases]
    declared = set()
    for patch in patches:
        if patch.target.partition(":")[0] in sys.modules:
            declared.add((id(targets.owner_of(patch.target)), targets.attribute_of(patch.target)))
    ours = [(each, name) for each in namespaces() for name, value in list(vars(each).items()) if is_myelins(value)]
    # Upstream itself notes in these the objects that it was given.
    ours = [(each, name) for each, name in ours if name not in ("current_worker", "_worker_model")]
    undeclared = [f"{each.__name__}.{name}" for each, name in ours if (id(each), name) not in declared]
    return {"patched": len(ours), "undeclared": undeclared}

def subclasses():
    from ansible_myelin import _install
    return _install.ansible_patch_sets() + (_install.mitogen_patch_sets() if "mitogen" in sys.modules else [])
"""
ACTION = """
import observer
from ansible.plugins.action import ActionBase

class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        return observer.found()
"""
UNDOING = """
import sys
from ansible_myelin._ansible.controller import configuration
configuration.start_plugin_loader()
import ansible_myelin, observer
from ansible_myelin._patching import register
observer.subclasses()
import ansible.utils.shlex
import ansible.playbook.handler_task_include, ansible.playbook.play_context, ansible.playbook.role_include
import ansible.playbook.playbook_include
# Ansible itself adds an alias to this class when its fields are first listed, and a submodule to its package.
ansible.playbook.playbook_include.PlaybookInclude.fattributes
items = lambda each: [item for item in vars(each).items() if type(item[1]) is not type(sys)]
picture = lambda: {(each, name): id(value) for each in observer.namespaces() for name, value in items(each)}
kept = [list(vars(each).values()) for each in observer.namespaces()]
before = picture()
ansible_myelin.install()
known = {each for each, _ in before}
changed = lambda: [f"{each.__name__}.{name}" for (each, name), _ in picture().items() ^ before.items() if each in known]
print(len(changed()))
for patch_set in reversed(list(register.installed)):
    patch_set.undo()
print(changed())
"""


def bypasses(source):
    """Assignments to anything that is reached through an import of upstream, and calls of `setattr` on such."""
    tree, names = ast.parse(source), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            imported = ((getattr(node, "module", None) or each.name, each) for each in node.names)
            names |= {
                (each.asname or each.name).split(".")[0] for home, each in imported if home.split(".")[0] in UPSTREAM
            }
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("setattr", "delattr"):
            changed = node.args[0]
        elif isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            changed = node.value
        else:
            continue
        if names & {each.id for each in ast.walk(changed) if isinstance(each, ast.Name)}:
            yield ast.unparse(node)


@pytest.mark.parametrize(
    "line",
    ["Task.copy = None", "mitogen.core.listen = None", "setattr(Task, 'copy', None)", "vars(mitogen.core)['x'] = 1"],
)
def test_a_planted_bypass_is_found(line):
    assert list(bypasses(f"import mitogen.core\nfrom ansible.playbook.task import Task\n{line}"))


def test_no_source_file_assigns_to_upstream():
    found = {line for path in SOURCE.rglob("*.py") for line in bypasses(path.read_text())}
    assert found == {
        # A user's own assignment to the public `MuxProcess`, which is passed on to Mitogen's.
        "upstream.MuxProcess.cls_original_env",
        # Settings, which doctor makes in a process of its own, as `ansible-playbook` would.
        "constants.CACHE_PLUGIN",
        "context.CLIARGS",
        "display.logger",
        "AnsibleCollectionConfig.default_collection",
        "AnsibleCollectionConfig.playbook_paths",
    }


@pytest.mark.parametrize("mitogen", [False, True])
def test_all_of_myelins_code_that_is_in_upstream_in_a_worker_is_declared(make_project, mitogen):
    project = make_project(hosts=1)
    project.write("site/observer.py", OBSERVER % (UPSTREAM,))
    project.write("action_plugins/observe.py", ACTION)
    project.write("site.yml", PLAY)
    env = {"PYTHONPATH": project.folder / "site", "MYELIN_TRUSTED_PLUGINS": "observe,recorder"}
    run = project.playbook("site.yml", model="pool", mitogen=mitogen, env=env).expect(0)
    found = run.results("observe")["h1"]
    assert (found["undeclared"], found["patched"] > 40, run.lanes()) == ([], True, {"persistent": 3})


def test_undoing_every_set_leaves_upstream_as_it_was(project):
    project.write("observer.py", OBSERVER % (UPSTREAM,))
    project.write("undoing.py", UNDOING)
    patched, left = project.run(sys.executable, "undoing.py").expect(0).stdout.splitlines()
    assert (int(patched) > 40, left) == (True, "[]")


def test_doctor_lists_each_patch_that_the_source_declares(project):
    declared = 0
    for path in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            calls = [each for each in getattr(node, "decorator_list", ()) if isinstance(each, ast.Call)]
            count = sum(getattr(each.func, "id", "") in ("around", "replaces", "on_instance") for each in calls)
            assert not count or not node.name.startswith("_"), f"{path.name}: {node.name}"
            declared += count
    pytest.importorskip("mitogen")
    env = {"MYELIN_OPTIMISATIONS": "all, -templates", "MYELIN_SUMMARY": True}
    lines = project.run("myelin", "doctor", "--patches", env=env).expect(0).stdout.splitlines()
    assert len([line for line in lines if ": - (" not in line]) == declared
    off = {line.partition(":")[0] for line in lines if not line.endswith(": on") and "it is for" not in line}
    assert off == {"templates"}

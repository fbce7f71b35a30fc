"""A public name can never be taken back, so adding one has to be deliberate."""

import inspect
import pkgutil
import subprocess
import sys

import pytest

import ansible_myelin


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def test_the_package():
    assert public(ansible_myelin) - {"process"} == {"Listener", "ResultQueue", "Spawner", "install", "run_in_fork"}
    modules = {module.name for module in pkgutil.iter_modules(ansible_myelin.__path__)}
    assert {name for name in modules if not name.startswith("_")} == {"process"}
    assert str(inspect.signature(ansible_myelin.Spawner().spawn)) == "(fn, *, title=None)"


def test_the_classes():
    child = ansible_myelin.Spawner().spawn(int)
    assert child.wait(10) == 0
    assert public(child) == {"pid", "wait"}
    assert public(ansible_myelin.Spawner) == {"spawn"}
    assert public(ansible_myelin.Listener) == {"accept", "close", "fileno", "path"}
    assert public(ansible_myelin.ResultQueue) == {"get", "get_many", "writer"}
    assert public(ansible_myelin.ResultQueue().writer()) == {"put"}


def test_process_has_exactly_what_mitogens_defines():
    pytest.importorskip("mitogen")
    script = """
import types
import ansible_mitogen.process as theirs, ansible_myelin.process as ours

def defined(module):
    is_import = lambda value: value is None or isinstance(value, types.ModuleType) or "_Feature" in repr(value)
    return {name for name, value in vars(module).items() if name[0] != "_" and not is_import(value)}

homes = ("", "logging", theirs.__name__)
wanted = {name for name in defined(theirs) if getattr(getattr(theirs, name), "__module__", "") in homes}
assert wanted == defined(ours) == set(ours.__all__), wanted ^ defined(ours)
for name in ("ClassicBinding", "ClassicWorkerModel", "MuxProcess"):
    assert getattr(ours, name) is not getattr(theirs, name)
    missing = [each for each in dir(getattr(theirs, name)) if each[0] != "_" and not hasattr(getattr(ours, name), each)]
    assert not missing, (name, missing)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stderr

"""Run one command on stock Ansible and on each process model, and require the same outcome."""

import shutil

import pytest

from tests.differential.lanes import lane_problems
from tests.differential.outcome import differences
from tests.support.project import MODELS
from tests.support.selection import chosen_models


class Comparison:
    def __init__(self, stock, myelin):
        self.stock = stock
        self.myelin = myelin

    @property
    def runs(self):
        return [self.stock, *self.myelin.values()]


def compare(project, *args, program="ansible-playbook", **options):
    return compare_with(project, lambda **how: project.run(program, *args, **how), **options)


def compare_with(project, launch, *, exit_codes=(0,), mitogen=False, env=None, models=MODELS, lanes=lane_problems):
    """Call `launch(model=, mitogen=, env=)` once a side, each time on the files that the project has now."""
    assert models and set(models) <= set(MODELS), f"{models} are not process models"
    names = [name for name in chosen_models() if name in ("stock", *models)]
    if not names:
        pytest.skip(f"DIFFERENTIAL_MODELS leaves out {' and '.join(models)}")
    restore = snapshot(project.folder, project.scratch)
    # Ansible iterates over sets of strings, in an order that would otherwise differ between runs.
    env = {"PYTHONHASHSEED": 0, **(env or {})}
    stock = launch(model=None, mitogen=mitogen, env=env)
    assert stock.exit_code in exit_codes, f"stock Ansible ended with {stock.exit_code}\n{stock.tail}"
    assert any(event["host"] for event in stock.events), f"stock Ansible ran no task\n{stock.tail}"

    myelin, problems = {}, []
    for name in names:
        restore()
        model = None if name == "stock" else name
        run = launch(model=model, mitogen=mitogen, env=env)
        found = differences(stock, run)
        if model:
            myelin[model] = run
            found += lanes(run, model)
        if found:
            problems += [f"=== {name}: {run.folder}, against {stock.folder}", *found]
    if problems:
        raise AssertionError("\n".join(["not as on stock Ansible", *problems]))
    return Comparison(stock, myelin)


def snapshot(*folders):
    """Return a function that puts the folders back as they are now."""
    copies = {folder: folder.with_suffix(".saved") for folder in folders}
    replace(copies.items())
    return lambda: replace((copy, folder) for folder, copy in copies.items())


def replace(pairs):
    for source, destination in pairs:
        shutil.rmtree(destination, ignore_errors=True)
        shutil.copytree(source, destination, symlinks=True)

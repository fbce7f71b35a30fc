"""Imports point one way, and a folder says in which process its code runs."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "python" / "ansible_myelin"
# A part may import only parts of a lower rank. Modules that are not listed are the base, of rank 0.
RANKS = {"_comparison": 1, "_pool": 1, "_patching": 1, "_insight": 2, "_run_in_fork": 2, "_ansible": 3, "_mitogen": 3}
RANKS |= {"_install": 4, "process": 4, "__init__": 5, "_cli": 6}
# The same, inside a part. Folders of one rank never import each other. What is not listed has rank 0.
INNER_RANKS = {
    "_pool": {"controller": 1, "worker": 1},
    "_ansible": {"compat": 1, "common": 2, "protocol": 2, "plugins": 3, "installation": 4, "loops": 5}
    | {"controller": 5, "worker": 5, "speed": 5, "survey": 6, "timing": 6, "variables": 6, "assembly": 7, "switch": 8},
    "_mitogen": {"worker": 1, "mux": 1, "controller": 2, "model": 3, "transport": 3, "support": 4},
}
MAY_IMPORT = {
    "ansible": {"_ansible", "_mitogen"},
    "jinja2": {"_ansible"},
    "mitogen": {"_mitogen"},
    "ansible_mitogen": {"_mitogen", "process"},
}
MODULES = {path.relative_to(SOURCE).with_suffix("").parts: path for path in SOURCE.rglob("*.py")}


def imported_by(path):
    """Those in functions and those for type checkers too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((*node.module.split("."), alias.name) for alias in node.names)


def module_of(name):
    candidates = (name, (*name, "__init__"), name[:-1], (*name[:-1], "__init__"))
    return None if "_native" in name else next(each for each in candidates if each in MODULES)


IMPORTS = {module: list(imported_by(path)) for module, path in MODULES.items()}
GRAPH = {
    module: set(filter(None, (module_of(name[1:]) for name in names if name[0] == "ansible_myelin")))
    for module, names in IMPORTS.items()
}
EDGES = [(module, other) for module, others in GRAPH.items() for other in others]


def upward(edges, ranks, level):
    crossing = ((one, other) for one, other in edges if one[level] != other[level] and other[level] in ranks)
    return [(one, other) for one, other in crossing if ranks[other[level]] >= ranks.get(one[level], 0)]


def test_imports_point_one_way():
    assert len(EDGES) > 200
    assert upward(EDGES, RANKS, 0) == []


@pytest.mark.parametrize("part", INNER_RANKS)
def test_imports_point_one_way_inside_a_part(part):
    edges = [(one, other) for one, other in EDGES if one[0] == other[0] == part]
    assert edges
    assert upward(edges, INNER_RANKS[part], 1) == []


def test_the_controller_and_the_worker_never_import_each_other():
    sides = [
        ({"controller", "worker"} & set(one[:-1]), {"controller", "worker"} & set(other[:-1])) for one, other in EDGES
    ]
    assert any(one and one == other for one, other in sides)
    assert [edge for edge, (one, other) in zip(EDGES, sides, strict=True) if one and other and one != other] == []


def test_there_is_no_cycle():
    assert len(list(graphlib.TopologicalSorter(GRAPH).static_order())) == len(MODULES)


def test_only_the_adapters_import_upstream_or_patch_it():
    upstream = [(module, name[0]) for module, names in IMPORTS.items() for name in names if name[0] in MAY_IMPORT]
    assert upstream
    assert [(module, package) for module, package in upstream if module[0] not in MAY_IMPORT[package]] == []
    # `_install` chooses among the sets, and `myelin doctor` lists them.
    patching = {one[0] for one, other in EDGES if other[0] == "_patching"}
    assert patching == {"_patching", "_ansible", "_mitogen", "_install", "_cli"}


def test_importing_the_package_imports_neither_ansible_nor_mitogen():
    script = "import sys, ansible_myelin; print(sorted({'ansible', 'mitogen'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"

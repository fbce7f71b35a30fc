import ast
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).parents[2] / "python" / "ansible_myelin"
# A part may import only parts of a lower rank. Modules that are not listed are the base, of rank 0.
RANKS = {"_pool": 1, "_insight": 2, "_run_in_fork": 2, "_ansible": 3, "_mitogen": 3, "_install": 4, "process": 4}
RANKS |= {"__init__": 5, "_cli": 6}
MAY_IMPORT = {
    "ansible": {"_ansible", "_mitogen"},
    "jinja2": {"_ansible"},
    "mitogen": {"_mitogen"},
    "ansible_mitogen": {"_mitogen", "process"},
}


def imports():
    for path in SOURCE.rglob("*.py"):
        part = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path.name, part, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((path.name, part, [*node.module.split("."), alias.name]) for alias in node.names)


def test_imports_point_one_way():
    ours = [(file, part, name[1]) for file, part, name in imports() if name[0] == "ansible_myelin" and name[1:]]
    upward = [
        (file, part, other)
        for file, part, other in ours
        if other != part and other in RANKS and RANKS[other] >= RANKS.get(part, 0)
    ]
    assert ours
    assert upward == []


def test_only_the_adapters_import_upstream():
    upstream = [(file, part, name[0]) for file, part, name in imports() if name[0] in MAY_IMPORT]
    assert upstream
    assert [entry for entry in upstream if entry[1] not in MAY_IMPORT[entry[2]]] == []


def test_importing_the_package_imports_neither_ansible_nor_mitogen():
    script = "import sys, ansible_myelin; print(sorted({'ansible', 'mitogen'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"

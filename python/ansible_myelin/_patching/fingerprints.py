"""Whether upstream's functions are the ones that have been read. `make fingerprints` writes the files in known/."""

import ast
import functools
import hashlib
import importlib.util
import json
import os
from collections.abc import Iterable
from typing import Any

from ansible_myelin._patching import releases, targets

ABSENT = "absent"
FOLDER = os.path.join(os.path.dirname(__file__), "known")
# They change nothing that runs, or differ between versions of Python.
_IGNORED_FIELDS = frozenset({"annotation", "ctx", "kind", "returns", "type_comment", "type_params"})


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _is_inert(node: Any) -> bool:
    """A docstring."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _outline(node: Any) -> Any:
    if isinstance(node, list):
        return [_outline(item) for item in node if not _is_inert(item)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):
        # Some versions of Python put empty texts in an f-string.
        return ["f", *(_outline(part) for part in node.values if getattr(part, "value", None) != "")]
    if isinstance(node, ast.AST):
        fields = sorted((name, value) for name, value in ast.iter_fields(node) if value not in (None, []))
        return [
            type(node).__name__,
            *([name, _outline(value)] for name, value in fields if name not in _IGNORED_FIELDS),
        ]
    return node


def definitions(tree: ast.AST, path: str) -> list[ast.AST]:
    """Each definition of a function, a class or a constant. A property, or a name defined under `if`, has several."""
    found = [tree]
    for name in path.split("."):
        pending, found = [child for parent in found for child in ast.iter_child_nodes(parent)], []
        for node in pending:
            if isinstance(node, ast.Assign) and name.isupper() and ast.unparse(node.targets[0]) == name:
                found.append(node)
            elif not isinstance(node, ast.FunctionDef | ast.ClassDef):
                pending += [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)]
            elif node.name == name:
                found.append(node)
    return found


def fingerprint(tree: ast.AST, path: str) -> str:
    """The same whatever the comments, docstrings, annotations, layout and version of Python."""
    found = definitions(tree, path)
    return digest(json.dumps(_outline(found)).encode()) if found else ABSENT


def file_for(distribution: str, series: Iterable[int]) -> str:
    return os.path.join(FOLDER, f"{distribution}-{'.'.join(map(str, series))}.json")


@functools.cache
def _known(package: str) -> dict[str, Any]:
    """For each module of the installed series: its `files`, by digest, and its `functions`, by fingerprint."""
    try:
        with open(file_for(releases.PROJECTS[package][0], releases.series_of(package)), "rb") as file:
            modules: dict[str, Any] = json.load(file)["modules"]
    except FileNotFoundError:
        return {}
    return modules


def source_of(module: str) -> bytes:
    """Empty if the module has no source. Nothing is imported."""
    package, *rest = module.split(".")
    spec = importlib.util.find_spec(package)
    stem = os.path.join(os.path.dirname(spec.origin) if spec and spec.origin else "", *rest)
    try:
        with open(os.path.join(stem, "__init__.py") if os.path.isdir(stem) else f"{stem}.py", "rb") as file:
            return file.read()
    except OSError:
        return b""


@functools.cache
def _changed_in(module: str) -> frozenset[str]:
    known, source = _known(module.partition(".")[0])[module], source_of(module)
    # Parsing takes a hundred times as long, so it is left for a file that no release has had.
    if digest(source) in known["files"]:
        return frozenset()
    tree = ast.parse(source)
    return frozenset(path for path, read in known["functions"].items() if fingerprint(tree, path) not in read)


def changed(functions: Iterable[str]) -> list[str]:
    """The names of those whose present bodies have not been read."""
    names = []
    for target in functions:
        module, _, path = target.partition(":")
        is_listed = path in _known(module.partition(".")[0]).get(module, {}).get("functions", ())
        if not is_listed or path in _changed_in(module):
            names.append(targets.name_of(target))
    return names

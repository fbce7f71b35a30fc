"""Parsing each file of `module_utils` once in a run, and not for each module whose payload has it.

Ansible parses it only to list its imports, so it is given those alone. They are kept by the file's text, which is still
read each time, so none can be stale.
"""

import ast
import hashlib
import warnings
from collections.abc import Iterator
from typing import Any

from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._patching import Function, replaces
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.jobs import Lane

_MODULE = "ansible.executor.module_common:"
_PREFIX = b"imports of "
# Ansible reads more than the imports of a file that has one of these names.
_READ_FURTHER = frozenset({"embed", "EmbedManager", "METADATA"})


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt | ast.ExceptHandler):
            yield child
            yield from _statements(child)


def _outline(tree: ast.Module) -> bytes | None:
    """The imports, as source. Those that are not at the top level are optional, and stay so."""
    statements = list(_statements(tree))
    imports = [node for node in statements if isinstance(node, ast.Import | ast.ImportFrom)]
    assigned = (target for node in tree.body if isinstance(node, ast.Assign) for target in node.targets)
    names = {alias.name for node in imports for alias in node.names} | {getattr(each, "id", "") for each in assigned}
    # Some releases look for imports inside a `match`, and some do not.
    if not _READ_FURTHER.isdisjoint(names) or any(isinstance(node, ast.Match) for node in statements):
        return None
    return "\n".join(("" if node in tree.body else "if 1: ") + ast.unparse(node) for node in imports).encode()


class ModuleImports(Optimisation):
    name = "module_imports"
    relies_on = (_MODULE + "recursive_finder", _MODULE + "ModuleDepFinder", _MODULE + "_get_module_metadata")

    @replaces(_MODULE + "compile", "A file that many modules import is parsed once", is_new=True)
    def parsing_once(self, _: object) -> Function:
        return self._parse

    def _parse(self, source: Any, *args: Any) -> Any:
        scope = scopes.current()
        if scope is None or not isinstance(source, bytes) or args[1:] != ("exec", ast.PyCF_ONLY_AST):
            return compile(source, *args)
        key = _PREFIX + hashlib.sha256(source).digest()
        if (known := self.shared_cache.get(key)) is not None:
            return ast.parse(self.hit(known, lambda: _outline(compile(source, *args)) or b""))
        if scope.lane is Lane.THREAD:
            # Warnings can be caught only for a whole process.
            return compile(source, *args)
        with warnings.catch_warnings(record=True, action="always") as warned:
            tree = compile(source, *args)
        if warned or (outline := _outline(tree)) is None:
            return compile(source, *args) if warned else tree
        self.shared_cache.put(key, outline)
        return ast.parse(outline)

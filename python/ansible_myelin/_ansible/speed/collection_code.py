"""Compiling each Python file of a collection once in a run. Ansible keeps no bytecode for those, so each fork would.

The file is still read and run each time, and its code is kept by its text, so none can be stale.
"""

import hashlib
import marshal
import warnings
from typing import Any

from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._patching import Function, replaces
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.jobs import Lane

_FINDER = "ansible.utils.collection_loader._collection_finder:"


class CollectionCode(Optimisation):
    name = "collection_code"
    uses = (_FINDER + "_AnsibleCollectionPkgLoaderBase.get_code",)

    @replaces(_FINDER + "compile", "A collection's file is compiled once", is_new=True)
    def compiling_once(self, _: object) -> Function:
        return self._compile

    def _compile(self, *args: Any, **arguments: Any) -> Any:
        scope = scopes.current()
        # Warnings can be caught only for a whole process.
        if args or not arguments.get("source") or scope is None or scope.lane is Lane.THREAD:
            return compile(*args, **arguments)
        key = b"code of " + hashlib.sha256(repr(arguments).encode()).digest()
        if known := self.shared_cache.get(key):
            return self.hit(marshal.loads(known), lambda: compile(**arguments))
        with warnings.catch_warnings(record=True, action="always") as warned:
            code = compile(**arguments)
        if warned:
            return compile(**arguments)
        self.shared_cache.put(key, marshal.dumps(code))
        return code

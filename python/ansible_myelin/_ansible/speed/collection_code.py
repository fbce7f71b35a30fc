"""Compiling a collection's Python files, and parsing its `meta/runtime.yml`, once in a run and not in each process.

A file is still read each time, and the cache's key is its text, so no entry can be stale.
"""

import contextlib
import hashlib
import marshal
import pickle
import warnings
from typing import Any

from ansible_myelin._ansible.protocol.notes import UnvettedPlugins
from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._patching import Function, around, replaces
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.jobs import Lane

_FINDER = "ansible.utils.collection_loader._collection_finder:"


class CollectionCode(Optimisation):
    name = "collection_code"
    uses = (_FINDER + "_AnsibleCollectionPkgLoaderBase.get_code",)
    relies_on = ("ansible.utils.collection_loader._collection_meta:_meta_yml_to_dict",)

    @around(_FINDER + "_meta_yml_to_dict(yaml_string_data, content_id)", "A collection's metadata is parsed once")
    def parse_once(self, parse: Function, text: Any, content_id: Any) -> Any:
        if not isinstance(text, bytes) or (scope := scopes.current()) is None:
            return parse(text, content_id)
        key = b"metadata " + hashlib.sha256(text).digest()
        if known := self.shared_cache.get(key):
            return self.hit(pickle.loads(known), parse, text, content_id)
        metadata = parse(text, content_id)
        # An unvetted plugin may have changed PyYAML's tables, for its own job alone.
        if UnvettedPlugins not in scope.verdict.notes:
            with contextlib.suppress(RecursionError):
                self.shared_cache.put(key, pickle.dumps(metadata))
        return metadata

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

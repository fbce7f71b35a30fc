"""Deriving each vault value's key once, in one process, for all of them. That is nearly all the cost of decrypting.

A key follows from the password and the salt, so it is never stale.
"""

import hashlib

from ansible_myelin._ansible.common import events
from ansible_myelin._ansible.installation import Installation
from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._patching import Function, around, listens_to
from ansible_myelin._pool import scope as scopes

_DERIVE = "ansible.parsing.vault:VaultAES256._create_key_cryptography"
_PREFIX = b"vault "
_MOST_KEYS = 65536


class Vault(Optimisation):
    name = "vault"
    relies_on = (_DERIVE,)

    def __init__(self, installation: Installation) -> None:
        super().__init__(installation)
        self._keys: dict[bytes, bytes] = {}

    @listens_to(events.cache_entry)
    def keep(self, name: bytes, key: bytes) -> None:
        if name.startswith(_PREFIX) and len(self._keys) < _MOST_KEYS:
            self._keys[name] = key

    @around(_DERIVE + "(b_password, b_salt)", "Each value's key is derived once")
    def derive_once(self, derive: Function, *args: object) -> bytes:
        name = _PREFIX + hashlib.sha256(repr(args).encode()).digest()
        if key := self._keys.get(name):
            return self.hit(key, derive, *args)
        self.keep(name, key := bytes(derive(*args)))
        if (scope := scopes.current()) and not scope.unvetted:
            scope.cache_entries.append((name, key))
        return key

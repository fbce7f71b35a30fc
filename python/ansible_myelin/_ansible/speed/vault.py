"""Deriving each vault value's key once, in one process, for all of them. That is nearly all the cost of decrypting.

A key follows from the password and the salt, so it is never stale.
"""

import hashlib

from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._patching import Function, around

_DERIVE = "ansible.parsing.vault:VaultAES256._create_key_cryptography"
_PREFIX = b"vault "


class Vault(Optimisation):
    name = "vault"
    relies_on = (_DERIVE,)

    @around(_DERIVE + "(b_password, b_salt)", "Each value's key is derived once")
    def derive_once(self, derive: Function, *args: object) -> bytes:
        name = _PREFIX + hashlib.sha256(repr(args).encode()).digest()
        if key := self.shared_cache.get(name):
            return self.hit(key, derive, *args)
        self.shared_cache.put(name, key := bytes(derive(*args)))
        return key

"""How much of each variable a template can read, as in `ansible_facts.os_family`, judged from its text."""

import functools
import re

from ansible_myelin._ansible.compat import value_types

Path = tuple[str, ...]

# It also matches in strings and outside expressions, which only adds to what counts as read.
_USE = re.compile(r"""\b([A-Za-z_]\w*)((?:\.[A-Za-z_]\w*|\['\w+'\]|\["\w+"\])*)""")
_KEY = re.compile(r"\w+")
# Jinja may give one of these in place of an item.
_ATTRIBUTES = frozenset(name for kind in (dict, *value_types.LAZY) for name in dir(kind))
_PRIVATE = re.compile(r"\.\s*_")


@functools.lru_cache(maxsize=256)
def in_text(text: str) -> dict[str, frozenset[Path]]:
    """By variable. One that is missing counts as read whole."""
    found: dict[str, set[Path]] = {}
    # Jinja's names can hold more than `\w` matches.
    for name, keys in set(_USE.findall(text)) if text.isascii() else ():
        path = [name]
        for key in _KEY.findall(keys):
            if key in _ATTRIBUTES:
                break
            path.append(key)
        found.setdefault(name, set()).add(tuple(path))
    return {name: frozenset(paths) for name, paths in found.items() if (name,) not in paths}


def may_reach_inside_objects(text: str) -> bool:
    return _PRIVATE.search(text) is not None

"""Takes a value apart into fields, each with a keyed digest, so that it can be compared without being kept."""

import collections
import dataclasses
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any, NamedTuple

# Past this many in one value, what is nested deepest is compared as a whole.
MOST_FIELDS = 5000
_LONGEST_SHOWN = 160
_LONGEST_NAME = 60

_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
# The one variable that differs between the environments of the two sides.
_SWITCH = "MYELIN_ENABLED"
_UNSTEADY = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"ansible-(tmp-[\d.]+-\d+-\d+|local-\w+)", "<temporary folder>"),
        (r"(<temporary folder>/(tmp|\.))[a-z0-9_]{8}", r"\1<random>"),
        (r"ansible_mitogen_(action|runner)_\w+", "<temporary folder>"),
        (r"(ansible_[\w.]+_payload_)\w{8}", r"\1<random>"),
        (rf"""({_SWITCH}['"]?[=:] ?['"]?)[01]""", r"\1<either>"),
        # A traceback also has the frames of Myelin's wrappers.
        (r'  File "[^"\n]*/ansible_myelin/[^"\n]*", line \d+, in \S+\n(    .*\n)*', ""),
    ]
]


def steady(text: str) -> str:
    """Without the names that Ansible makes up in each run."""
    if "ansible" in text or _SWITCH in text:
        for pattern, replacement in _UNSTEADY:
            text = pattern.sub(replacement, text)
    return text


class Field(NamedTuple):
    name: str
    digest: str
    # The start of the value, or None if it may be secret.
    shown: str | None
    # "mapping", "list" or "text" if its parts are fields too. Its digest is then only of its keys or its length.
    kind: str
    parent: str | None
    # For a list of scalars, a digest that their order does not change.
    members: str | None


# By a digest of the path, since a name may be withheld in one run and not yet in another.
Fields = dict[str, Field]


class _Parts(NamedTuple):
    kind: str
    # The type, and how many parts there are.
    outline: str
    size: int
    items: Iterable[tuple[Any, Any]]


class Digester:
    def __init__(self, key: bytes, steady: Callable[[str], str] = steady, *, keys_are_ordered: bool = False) -> None:
        """A target puts the keys of some results in a different order each time."""
        self._key = key
        self._keys_are_ordered = keys_are_ordered
        self._steady = steady

    def digest(self, *texts: str) -> str:
        return self._digest_all(texts)

    def _digest_all(self, texts: Iterable[str]) -> str:
        digest = hashlib.blake2b(key=self._key, digest_size=10)
        for text in texts:
            digest.update(text.encode(errors="surrogatepass"))
            digest.update(b"\xff")
        return digest.hexdigest()

    def fields(self, value: Any, is_public: Callable[[str], bool] | None = None) -> Fields:
        """With `is_public` the value may hold secrets. Then no value is shown, and only the keys that it accepts."""
        fields: Fields = {}
        waiting: collections.deque[tuple[str, str | None, str, Any]] = collections.deque([("", None, "", value)])
        while waiting:
            path, parent, name, value = waiting.popleft()
            value = self._plain(value)
            parts = self._parts_of(value)
            if parts and len(fields) + len(waiting) + parts.size < MOST_FIELDS:
                keys = []
                for key, part in parts.items:
                    keys.append(text := self._scalar(self._plain(key)))
                    below = self.digest(path, parts.kind, text)
                    waiting.append((below, path, self._name(name, parts.kind, key, below, is_public), part))
                digest, shown, kind = self.digest(parts.outline, *keys), parts.outline, parts.kind
                if kind == "mapping":
                    shown = f"{{{', '.join(keys[:_LONGEST_NAME])}}}"
            elif parts:
                digest, shown, kind = self._digest_all(self._texts(value)), parts.outline, ""
            else:
                shown, kind = self._scalar(value), ""
                digest = self.digest(shown)
            start = None if is_public else _cut(shown, _LONGEST_SHOWN)
            fields[path] = Field(name, digest, start, kind, parent, self._members(value))
        return fields

    def _members(self, value: Any) -> str | None:
        if isinstance(value, list) and all(isinstance(each, str | int | float) for each in value):
            return self._digest_all(sorted(self._scalar(self._plain(each)) for each in value))
        return None

    def _name(self, above: str, kind: str, key: Any, path: str, is_public: Callable[[str], bool] | None) -> str:
        if kind == "list":
            return f"{above}[{key}]"
        if kind == "text":
            return f"{above}, line {key + 1}"
        text = str(self._plain(key))
        text = _cut(text, _LONGEST_NAME) if is_public is None or is_public(text) else f"<key {path[:6]}>"
        return f"{above}.{text}" if above else text

    def _plain(self, value: Any) -> Any:
        """Ansible's subclasses of the built-in types count as those types."""
        if isinstance(value, str):
            return self._steady(str.__str__(value))
        if value is None or isinstance(value, int | float | list | tuple | Mapping):
            return value
        # An inline vault. Reading it as text would decrypt it, which a run may not have done.
        if type(value).__name__ in ("AnsibleVaultEncryptedUnicode", "EncryptedString"):
            return {"<vault>": self.digest(str(value._ciphertext))}
        if isinstance(value, Set):
            return {"<set>": sorted(map(repr, value))}
        if hasattr(type(value), "fattributes"):
            return {name: getattr(value, name) for name in value.fattributes}
        if dataclasses.is_dataclass(type(value)):
            return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
        return value

    def _scalar(self, value: Any) -> str:
        """As JSON, so that 1, 1.0, true and "1" differ."""
        if value is None or isinstance(value, str | int | float):
            return json.dumps(value, ensure_ascii=False)
        return self._steady(_ADDRESS.sub("", repr(value)))

    def _texts(self, value: Any) -> Iterable[str]:
        if isinstance(value, str) or not (parts := self._parts_of(value)):
            yield self._scalar(value)
            return
        yield parts.outline
        for key, part in parts.items:
            yield self._scalar(self._plain(key))
            yield from self._texts(self._plain(part))

    def _parts_of(self, value: Any) -> _Parts | None:
        if isinstance(value, str):
            count = value.count("\n") + 1
            return _Parts("text", f"a text of {count} lines", count, _lines_of(value)) if count > 1 else None
        if isinstance(value, Mapping):
            keys = [key for key in (value if self._keys_are_ordered else sorted(value, key=str)) if key != _SWITCH]
            return _Parts("mapping", f"a mapping of {len(keys)}", len(keys), ((key, value[key]) for key in keys))
        if isinstance(value, list | tuple):
            outline = f"a {'list' if isinstance(value, list) else 'tuple'} of {len(value)}"
            return _Parts("list", outline, len(value), enumerate(value))
        return None


def _lines_of(text: str) -> Iterable[tuple[int, str]]:
    """A generator, so that a text that is too long to take apart is never split."""
    yield from enumerate(text.split("\n"))


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]}..."

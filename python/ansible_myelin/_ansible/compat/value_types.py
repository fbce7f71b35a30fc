"""The types that variables are made of, in the installed release."""

import datetime
import importlib
from typing import Any

from ansible.vars.hostvars import HostVars

from ansible_myelin._ansible.compat import features

# Never changed in place, and the same only as themselves.
OBJECTS: list[type] = [type(None), bool, bytes, datetime.date, datetime.datetime, HostVars]
# Never changed in place, and the same as an equal one of their type that has the same tags.
SCALARS: list[type] = [str, int, float]
CONTAINERS: list[type] = [dict, list, tuple]
# Each tagged type of those, by the type without tags.
TAGGED: dict[type, type] = {}
# The types that Ansible accepts for a tag, although some of them stay without.
TAGGABLE: set[type] = set()
# The containers that render an item when it is read, and what holds the item until then.
LAZY: list[type] = []
UNREAD: Any = None
# The types from a YAML file, other than dates, that a template can be given uncopied.
UNCOPIED: list[type] = []
# The keys of a variable whose items `hostvars` gives to a template as they are.
UNCOPIED_KEYS: frozenset[str] = frozenset()


def _module(name: str) -> Any:
    return importlib.import_module(f"ansible.{name}")


if features.HAS_DATA_TAGS:
    _tagged = _module("module_utils._internal._datatag").AnsibleTaggedObject._tagged_type_map
    _tags, _lazy = _module("_internal._datatag._tags"), _module("_internal._templating._lazy_containers")
    TAGGED = {kind: _tagged[kind] for kind in (str, int, float, dict, list)}
    OBJECTS += [_tagged[datetime.date], _tagged[datetime.datetime], _module("parsing.vault").EncryptedString]
    OBJECTS += [type(_module("_internal._templating._utils").Omit)]
    # A deprecation is not among these, since Ansible tells one from another by its identity.
    SCALARS += [TAGGED[str], TAGGED[int], TAGGED[float], _tags.Origin, _tags.VaultedValue]
    CONTAINERS += [TAGGED[dict], TAGGED[list]]
    UNCOPIED += [_tagged[set]]
    TAGGABLE = {*_tagged, *_tagged.values(), *OBJECTS, *_module("module_utils._internal._datatag")._untaggable_types}
    LAZY, UNREAD = [_lazy._AnsibleLazyTemplateDict, _lazy._AnsibleLazyTemplateList], _lazy._LazyValue
else:
    _parsed, _unsafe = _module("parsing.yaml.objects"), _module("utils.unsafe_proxy")
    # Each of these knows its place in a file.
    OBJECTS += [_parsed.AnsibleUnicode, _parsed.AnsibleVaultEncryptedUnicode]
    SCALARS += [_unsafe.AnsibleUnsafeText, _unsafe.NativeJinjaText, _unsafe.NativeJinjaUnsafeText]
    CONTAINERS += [_parsed.AnsibleMapping, _parsed.AnsibleSequence]
    UNCOPIED += [_parsed.AnsibleMapping, _parsed.AnsibleSequence, _parsed.AnsibleVaultEncryptedUnicode]
    UNCOPIED_KEYS = frozenset(
        getattr(_module("constants"), "INTERNAL_STATIC_VARS", None) or _module("vars.hostvars").STATIC_VARS
    )

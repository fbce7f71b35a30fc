"""The filters, tests and methods that have been read, and whose result follows from their arguments alone."""

import os
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

import ansible
from ansible.plugins import loader as loaders
from jinja2 import runtime, utils

_BUILT_IN = os.path.dirname(ansible.__file__) + os.sep

# Left out, among others: random, shuffle, password_hash, strftime, vault, realpath, relpath, fileglob, expanduser,
# expandvars, attr, and the tests of files and of identity.
_FILTERS = """
    abs batch capitalize center count d default dictsort e escape filesizeformat first float forceescape format groupby
    indent int items join last length list lower map max min reject rejectattr replace reverse round safe select
    selectattr slice sort string striptags sum title trim unique upper urlencode wordcount wordwrap
    b64decode b64encode basename bool checksum combine comment commonpath dict2items dirname extract flatten from_json
    from_yaml from_yaml_all hash items2dict mandatory md5 normpath path_join quote regex_escape regex_findall
    regex_replace regex_search sha1 split splitext subelements ternary to_json to_nice_json to_nice_yaml to_uuid to_yaml
    type_debug win_basename win_dirname win_splitdrive
    combinations difference human_readable human_to_bytes intersect log permutations pow product rekey_on_member root
    symmetric_difference union zip zip_longest urldecode urlsplit
"""
_TESTS = """
    != < <= == > >= boolean callable defined divisibleby eq equalto escaped even false float ge greaterthan gt in
    integer iterable le lessthan lower lt mapping ne none number odd sequence string true undefined upper
    all any change changed failed failure falsy finished match reachable regex search skip skipped started succeeded
    success successful timedout truthy unreachable vault_encrypted version version_compare
    contains isnan issubset issuperset nan subset superset uri url urn
"""
_OWN = {"filter": frozenset(_FILTERS.split()), "test": frozenset(_TESTS.split())}
# Read as of the `ansible` package 15.0.
_IN_COLLECTIONS = frozenset(
    f"ansible.utils.{name}" for name in ("hwaddr", "ipaddr", "ipmath", "ipsubnet", "ipv4", "ipv6", "ipwrap", "macaddr")
)


def is_pure_plugin(kind: str, name: str) -> bool:
    """`kind` is "filter" or "test". A project's own plugin can take a listed name."""
    loader = loaders.filter_loader if kind == "filter" else loaders.test_loader
    if name.removeprefix("ansible.builtin.").removeprefix("ansible.legacy.") not in _OWN[kind]:
        return kind == "filter" and name in _IN_COLLECTIONS
    try:
        plugin = loader.get(name)
    except KeyError:
        plugin = None
    # Without a file, it is Jinja's.
    path = getattr(plugin, "_original_path", None)
    return path is None or str(path).startswith(_BUILT_IN)


# A method of these may change its own object, which in a template is a copy.
_DATA = (str, int, float, list, dict, tuple, set)
_HELPERS = (runtime.LoopContext, utils.Cycler, utils.Joiner)
_CLASSES = frozenset({range, dict, utils.Namespace, utils.Cycler, utils.Joiner})
_UNDEF = frozenset({("ansible.template", "_make_undefined"), ("ansible._internal._templating._jinja_bits", "_undef")})


def is_pure_callable(function: Any, environment: Any) -> bool:
    """Of those that a template can call. What one reads of the variables is recorded apart."""
    kind = type(function)
    if kind is BuiltinMethodType or kind is MethodType:
        # A mapping's `get` only reads an item.
        if isinstance(function.__self__, _DATA + _HELPERS) or function.__qualname__ == "Mapping.get":
            return True
    elif kind is runtime.Macro:
        return bool(function._environment is environment)
    elif kind is type:
        return function in _CLASSES
    elif kind in _HELPERS:
        return True
    return kind in (FunctionType, MethodType) and (function.__module__, function.__name__) in _UNDEF

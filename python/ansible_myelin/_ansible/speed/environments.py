"""Telling whether two of Jinja's environments would compile and render a text in the same way."""

import operator
from typing import Any

from ansible_myelin._ansible.common import events

_SETTINGS = (
    *(f"{part}_{end}_string" for part in ("block", "variable", "comment") for end in ("start", "end")),
    *("line_statement_prefix", "line_comment_prefix", "trim_blocks", "lstrip_blocks", "newline_sequence"),
    *("keep_trailing_newline", "optimized", "autoescape", "is_async", "undefined"),
)
_settings_of = operator.itemgetter(*_SETTINGS)
# Any other attribute is one by which a plugin has replaced a method or a class.
_ATTRIBUTES = frozenset(_SETTINGS) | {
    *("finalize", "filters", "tests", "globals", "loader", "cache", "bytecode_cache", "auto_reload", "policies"),
    *("extensions", "binop_table", "unop_table", "concat", "overlayed", "linked_to"),
}
_HOMES = frozenset({"ansible.template", "ansible._internal._templating._jinja_bits"})
# These only parse.
_EXTENSIONS = frozenset({"jinja2.ext.ExprStmtExtension", "jinja2.ext.LoopControlExtension"})


def has_own_plugins(environment: Any) -> bool:
    """Whether its filters and tests are those that Ansible's loaders give."""
    filters, tests = environment.filters, environment.tests
    is_ansibles = type(filters).__name__ == type(tests).__name__ == "JinjaPluginIntercept"
    return is_ansibles and events.IS_EDITED not in vars(filters) and events.IS_EDITED not in vars(tests)


def describe(environment: Any) -> tuple[Any, ...] | None:
    """All but its filters, tests and globals, or None unless it is put together as Ansible's own are."""
    kind, state = type(environment), vars(environment)
    finalize, extensions = state["finalize"], state["extensions"]
    if (
        kind.__module__ in _HOMES
        and getattr(finalize, "__module__", None) in _HOMES
        and _ATTRIBUTES.issuperset(state)
        and _EXTENSIONS.issuperset(extensions)
        and type(state["autoescape"]) is bool
    ):
        return kind, finalize.__name__, _settings_of(state), tuple(extensions)
    return None

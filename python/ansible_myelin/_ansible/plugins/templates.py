"""What a template's source can reach, read with Jinja's own parser."""

import dataclasses
import functools
import re

import jinja2
from jinja2 import nodes

from ansible_myelin._ansible.plugins import in_every_job

_LOOKUP = frozenset({"lookup", "query", "q"})
# Filters that apply a plugin which an argument names: its type, and the argument's position.
_APPLYING = {
    "map": ("filter", 0),
    **dict.fromkeys(("select", "reject"), ("test", 0)),
    **dict.fromkeys(("selectattr", "rejectattr"), ("test", 1)),
}
# Through these a template reaches variables that its source does not name.
ALL_VARIABLES = frozenset({"vars", "hostvars", "ansible_delegated_vars"})
_INCLUDING = (nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)
# Ansible takes backslashes in strings literally. Only those that decide where a string ends are left as they are.
_BACKSLASH = re.compile(r"""(\\[\\'"])|\\""")
# The options that change what counts as code.
_SYNTAX = re.compile(r"_(start|end)_string|line_\w+_prefix")


@dataclasses.dataclass
class Reach:
    variables: set[str] = dataclasses.field(default_factory=set)
    # Each use of a variable, with the attribute that it takes, if any.
    attributes: set[tuple[str, str | None]] = dataclasses.field(default_factory=set)
    # What it calls, other than lookups and its own macros: `name`, `.method`, or "" for anything else.
    calls: set[str] = dataclasses.field(default_factory=set)
    # Each one's type and name.
    plugins: set[tuple[str, str]] = dataclasses.field(default_factory=set)
    # What it gives to the `template` lookup.
    files: set[str] = dataclasses.field(default_factory=set)
    # False if it can reach more, by a name that it works out as it is rendered.
    is_complete: bool = True


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def sets_syntax(options: object) -> bool:
    return bool(_SYNTAX.search(str(options)))


def short_name(name: str) -> str:
    return name.removeprefix("ansible.builtin.").removeprefix("ansible.legacy.")


@functools.cache
def _parser() -> jinja2.Environment:
    return jinja2.Environment(
        extensions=[name for name in in_every_job.jinja_extensions() if name.startswith("jinja2.")]
    )


def reach_of(source: str) -> Reach:
    reach = Reach()
    _add_source(reach, source)
    return reach


def _add_source(reach: Reach, source: str) -> None:
    # A header can set other delimiters.
    reach.is_complete &= not source.startswith("#jinja2") or not sets_syntax(source.partition("\n")[0])
    try:
        tree = _parser().parse(_BACKSLASH.sub(lambda match: match[1] or "\\\\", source))
        _add(reach, tree)
        reach.calls -= {macro.name for macro in tree.find_all(nodes.Macro)}
    except (jinja2.TemplateSyntaxError, RecursionError):
        reach.is_complete = False


def _literals(reach: Reach, arguments: list[nodes.Expr]) -> list[str]:
    texts = [each.value for each in arguments if isinstance(each, nodes.Const) and isinstance(each.value, str)]
    reach.is_complete &= len(texts) == len(arguments) and not any(map(is_template, texts))
    return texts


def _add(reach: Reach, node: nodes.Node, attribute: str | None = None) -> None:
    children = list(node.iter_child_nodes())
    if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Name) and node.node.name in _LOOKUP:
        children.pop(0)
        reach.is_complete &= node.dyn_args is None
        for name in _literals(reach, node.args[:1]):
            reach.plugins.add(("lookup", name))
            if into := {"template": reach.files.update, "vars": reach.variables.update}.get(short_name(name)):
                into(_literals(reach, node.args[1:]))
                reach.is_complete &= node.dyn_kwargs is None and not sets_syntax([each.key for each in node.kwargs])
    elif isinstance(node, nodes.Call):
        called = node.node
        reach.calls.add(f".{called.attr}" if isinstance(called, nodes.Getattr) else getattr(called, "name", ""))
    elif isinstance(node, nodes.Name):
        reach.variables.add(node.name)
        reach.attributes.add((node.name, attribute))
        reach.is_complete &= node.name not in _LOOKUP
    elif isinstance(node, nodes.Filter | nodes.Test):
        reach.plugins.add(("filter" if isinstance(node, nodes.Filter) else "test", node.name))
        if applied := _APPLYING.get(short_name(node.name)):
            kind, position = applied
            reach.is_complete &= node.dyn_args is None
            for name in _literals(reach, node.args[position : position + 1]):
                reach.plugins.add((kind, name))
                reach.is_complete &= short_name(name) not in _APPLYING
    elif isinstance(node, nodes.Const) and isinstance(node.value, str) and is_template(node.value):
        # Lookups render their terms, and some releases render a condition's value again.
        _add_source(reach, node.value)
    elif isinstance(node, _INCLUDING):
        reach.is_complete = False
    for child in children:
        _add(reach, child, node.attr if isinstance(node, nodes.Getattr) else None)

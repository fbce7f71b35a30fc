"""What templates could read and change, told from their syntax and without rendering them."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import ansible
import jinja2
from ansible.errors import AnsibleError
from ansible.plugins import loader as loaders
from jinja2 import nodes

from ansible_myelin._ansible.compat import loop_items

LOOKUP_FUNCTIONS = frozenset({"lookup", "query", "q"})
# Stands for whatever `_task` has beside the latest result.
WHOLE_LOOP = "_task.loop_result"

_PARSER = jinja2.Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])
# Ansible takes backslashes in strings literally. Only those that decide where a string ends matter here.
_BACKSLASH = re.compile(r"""(\\[\\'"])|\\""")
_INCLUSIONS = (nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)
# Built-in lookups that read no variable but those in their terms.
_PLAIN_LOOKUPS = """
    csvfile dict env file fileglob first_found indexed_items ini inventory_hostnames items lines list nested password
    pipe random_choice sequence subelements together unvault url
"""
_READING_METHODS = frozenset({*dir(str), "copy", "get", "items", "keys", "values"})
# Filters that apply a filter or a test, by the place of its name among their arguments.
_APPLYING = {"map": 0, "select": 0, "reject": 0, "selectattr": 1, "rejectattr": 1}


def built_in_name(path: str | None) -> str | None:
    """The name of a plugin's file, if that is part of ansible-core."""
    is_built_in = path and path.startswith(f"{ansible.__path__[0]}/")
    return str(path).rpartition("/")[2].removesuffix(".py") if is_built_in else None


def _has_braces(text: str) -> bool:
    return "{{" in text or "{%" in text


def _constant(arguments: list[nodes.Expr], place: int) -> str | None:
    node = arguments[place] if place < len(arguments) else None
    return node.value if isinstance(node, nodes.Const) and isinstance(node.value, str) else None


class Reading:
    """Follows each variable that a template names into the templates that it holds."""

    def __init__(self, task: Any, variables: dict[str, Any], is_vetted: Callable[[Any], bool]) -> None:
        self._task, self._variables, self._is_vetted = task, variables, is_vetted
        self._files: set[str] = set()
        self._containers: dict[int, object] = {}
        self.names: set[str] = set()
        # It may read variables that it does not name.
        self.reads_any = False
        # It may change a variable, or the state of a plugin.
        self.has_effects = False

    def add_values(self, values: Iterable[object]) -> None:
        pending = list(values)
        while pending:
            value = pending.pop()
            if isinstance(value, dict | list | tuple):
                if id(value) not in self._containers:
                    self._containers[id(value)] = value
                    pending += value.values() if isinstance(value, dict) else value
            elif (text := loop_items.renderable_text(value)) and _has_braces(text):
                pending += self._parse(text)

    def add_conditions(self, conditions: object) -> None:
        for condition in conditions if isinstance(conditions, list) else [conditions]:
            if isinstance(condition, str):
                # What a condition with braces renders to is evaluated again.
                has_braces = _has_braces(condition)
                self.reads_any |= has_braces
                self.add_values(self._parse(condition if has_braces else f"{{{{ {condition} }}}}"))

    def add_file(self, name: object) -> None:
        if not isinstance(name, str):
            self.add_unknown()
        elif name not in self._files:
            self._files.add(name)
            try:
                path = self._task._loader.path_dwim_relative_stack(self._task.get_search_path(), "templates", name)
                with open(path, encoding="utf-8") as file:
                    text = file.read()
            except (AnsibleError, OSError, UnicodeError):
                self.add_unknown()
            else:
                self.add_values(self._parse(text))

    def add_unknown(self) -> None:
        self.reads_any = self.has_effects = True

    def _parse(self, text: str) -> list[object]:
        """Gives the values of the variables that it is the first to name."""
        try:
            tree = _PARSER.parse(_BACKSLASH.sub(lambda match: match[1] or "/", text))
        except jinja2.TemplateSyntaxError:
            tree = None
        if tree is None or text.startswith(("#jinja2:", "$ANSIBLE_VAULT")) or any(tree.find_all(_INCLUSIONS)):
            self.add_unknown()
            return []
        for call in tree.find_all(nodes.Call):
            self._add_call(call)
        for applied in tree.find_all((nodes.Filter, nodes.Test)):
            self._add_applied(applied)
        named = [node.name for node in tree.find_all(nodes.Name) if node.ctx == "load"]
        latest = [node.node for node in tree.find_all(nodes.Getattr) if node.attr in ("result", "polymorphic_result")]
        if named.count("_task") > latest.count(nodes.Name("_task", "load")):
            named.append(WHOLE_LOOP)
        new = set(named) - self.names
        self.names |= new
        self.reads_any |= "vars" in new
        return [self._variables.get(name) for name in new - {"vars", "groups"}]

    def _add_call(self, call: nodes.Call) -> None:
        if not isinstance(call.node, nodes.Name):
            self.has_effects |= not (isinstance(call.node, nodes.Getattr) and call.node.attr in _READING_METHODS)
        elif call.node.name in LOOKUP_FUNCTIONS:
            # Ansible renders a lookup's terms once more.
            for term in call.find_all(nodes.Const):
                if isinstance(term.value, str) and _has_braces(term.value):
                    self.add_values(self._parse(term.value))
            name = _constant(call.args, 0)
            lookup = name and built_in_name(loaders.lookup_loader.find_plugin(name))
            if lookup == "template" and len(call.args) == 2 and not (call.kwargs or call.dyn_args or call.dyn_kwargs):
                self.add_file(_constant(call.args, 1))
            elif lookup not in _PLAIN_LOOKUPS.split():
                self.add_unknown()

    def _add_applied(self, node: Any) -> None:
        is_filter = isinstance(node, nodes.Filter)
        self._add_plugin(loaders.filter_loader if is_filter else loaders.test_loader, node.name)
        short = node.name.rpartition(".")[2]
        if is_filter and short in _APPLYING and (len(node.args) > _APPLYING[short] or node.dyn_args):
            if name := _constant(node.args, _APPLYING[short]):
                self._add_plugin(loaders.filter_loader if short == "map" else loaders.test_loader, name)
            else:
                self.add_unknown()

    def _add_plugin(self, loader: Any, name: str) -> None:
        try:
            plugin = loader.get(name)
        except (KeyError, AnsibleError):
            # It is Jinja's own, or the item will fail for the lack of it.
            return
        if plugin is not None and not built_in_name(plugin._original_path):
            self.has_effects |= not self._is_vetted(plugin)
            self.reads_any |= getattr(getattr(plugin.j2_function, "jinja_pass_arg", None), "name", "") == "context"

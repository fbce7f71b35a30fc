"""What templates could read and change, told from their syntax and without rendering them."""

from collections.abc import Callable, Iterable
from typing import Any

import ansible
from ansible.errors import AnsibleError
from ansible.plugins import loader as loaders

from ansible_myelin._ansible.compat import loop_items
from ansible_myelin._ansible.plugins.templates import ALL_VARIABLES, is_template, reach_of, short_name

# Stands for `query` and `q` too.
LOOKUP = "lookup"
# Stands for whatever `_task` has beside the latest result.
WHOLE_LOOP = "_task.loop_result"

# Built-in lookups that read no variable but those in their terms.
_PLAIN_LOOKUPS = """
    csvfile dict env file fileglob first_found indexed_items ini inventory_hostnames items lines list nested password
    pipe random_choice sequence subelements together unvault url
"""
_READING_CALLS = frozenset(
    {
        *(f".{name}" for name in (*dir(str), "copy", "get", "items", "keys", "values") if not name.startswith("_")),
        *("caller", "cycler", "dict", "joiner", "loop", "namespace", "now", "range", "undef"),
    }
)


def built_in_name(path: str | None) -> str | None:
    """The name of a plugin's file, if that is part of ansible-core."""
    is_built_in = path and path.startswith(f"{ansible.__path__[0]}/")
    return str(path).rpartition("/")[2].removesuffix(".py") if is_built_in else None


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
            elif (text := loop_items.renderable_text(value)) and is_template(text):
                pending += self._parse(text)

    def add_conditions(self, conditions: object) -> None:
        for condition in conditions if isinstance(conditions, list) else [conditions]:
            if isinstance(condition, str):
                if is_template(condition):
                    # What it renders to is evaluated again.
                    self.add_unknown()
                self.add_values(self._parse(condition if is_template(condition) else f"{{{{ {condition} }}}}"))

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
        reach = reach_of(text)
        if not reach.is_complete or "vars" in reach.variables or text.startswith("$ANSIBLE_VAULT"):
            self.add_unknown()
        # Another host's variables hold templates that are not read here, but never this loop's results.
        self.has_effects |= bool(reach.calls - _READING_CALLS or reach.variables & ALL_VARIABLES)
        for kind, name in reach.plugins:
            self._add_lookup(name) if kind == "lookup" else self._add_plugin(getattr(loaders, f"{kind}_loader"), name)
        for name in reach.files:
            self.add_file(name)
        if {attribute for name, attribute in reach.attributes if name == "_task"} - {"result", "polymorphic_result"}:
            self.names.add(WHOLE_LOOP)
        new = reach.variables - self.names
        self.names |= new
        return [self._variables.get(name) for name in new - {"vars", "groups"}]

    def _add_lookup(self, name: str) -> None:
        self.names.add(LOOKUP)
        found = built_in_name(loaders.lookup_loader.find_plugin(name))
        if found not in _PLAIN_LOOKUPS.split() and not found == short_name(name) == "template":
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

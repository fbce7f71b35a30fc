"""What affects a rendering in each of Ansible's template engines, and what it does beside giving a value."""

import importlib
import numbers
from collections.abc import Hashable
from typing import Any

from ansible.errors import AnsibleUndefinedVariable
from ansible.template import Templar
from jinja2 import defaults

from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.speed import environments, stack
from ansible_myelin._ansible.speed.values import paths
from ansible_myelin._ansible.speed.values.cache import Rendering, Request
from ansible_myelin._patching import Function

_HEADER = "#jinja2"
_DELIMITERS = ("{%", "%}", "{{", "}}", "{#", "#}", None, None)
_ONE_NAME = r"^{{\s*(\w*)\s*}}$"
_GLOBALS = {name: defaults.DEFAULT_NAMESPACE[name] for name in ("range", "dict", "namespace", "cycler", "joiner")}
# The others are functions, and calling one is not tracked. `omit` never changes.
_GLOBAL_NAMES = {*_GLOBALS, "lipsum", "lookup", "query", "q", "now", "undef", *["omit"] * features.HAS_DATA_TAGS}


def _module(name: str) -> Any:
    return importlib.import_module(f"ansible._internal._templating.{name}") if features.HAS_DATA_TAGS else None


_access, _bits, _behaviors, _utils = map(_module, ("_access", "_jinja_bits", "_marker_behaviors", "_utils"))


def _describe(environment: Any) -> Hashable:
    names = environment.globals
    if not environments.has_own_plugins(environment):
        return None
    if not _GLOBALS.items() <= names.items() or not (settings := environments.describe(environment)):
        return None
    return (*settings, *names) if names.keys() <= _GLOBAL_NAMES else None


class LazyRequest(Request):
    """With data tags. Its effects are the deprecated values that it read, each with the template that did."""

    __slots__ = ("_compile", "_options", "context")
    # The description of a new Jinja environment, for an engine that has not made its own yet.
    _fresh: Hashable = None

    def __init__(self, compile_it: Function, engine: Any, text: str, options: Any, variables: dict[str, Any]) -> None:
        super().__init__(engine, text, variables)
        self._compile, self._options = compile_it, options
        self.context = _utils.TemplateContext.current()

    def key(self, is_expression: bool) -> Hashable:
        engine, options, context = self.engine, self._options, self.context
        # A plugin's call decides what an expression within it does with undefined values.
        if type(self.variables) is not dict or (is_expression and not context.is_top_level):
            return None
        if type(engine.marker_behavior).__module__ != _behaviors.__name__:
            return None
        if engine._environment:
            environment = _describe(engine._environment)
        else:
            environment = LazyRequest._fresh = LazyRequest._fresh or _describe(_bits.AnsibleEnvironment())
        overrides = None if options.overrides is _bits.TemplateOverrides.DEFAULT else options.overrides
        how = is_expression, options.escape_backslashes, overrides, self.fails_on_undefined()
        return environment and (self.text, how, environment)

    def fails_on_undefined(self) -> bool:
        return self.engine.marker_behavior is _behaviors.FAIL_ON_UNDEFINED

    def render(self, rendering: Rendering | None) -> Any:
        with stack.limit.room():
            return self._compile(self.engine, self.text, self._options)(self.variables)

    def paths_to(self, name: str) -> frozenset[paths.Path] | None:
        has_usual_syntax = self._options.overrides is _bits.TemplateOverrides.DEFAULT
        return paths.in_text(self.text).get(name) if has_usual_syntax and not self.text.startswith(_HEADER) else None

    def repeat(self, effects: dict[Any, Any]) -> None:
        access = _access.AnsibleAccessContext.current().access
        for tag, template in effects.values():
            if template is None:
                access(tag.tag(""))
            else:
                with _utils.TemplateContext(template_value=template, templar=self.engine, options=self._options):
                    access(tag.tag(""))


def note_deprecation(rendering: Rendering, tag: Any) -> None:
    """Ansible warns once of each, and names the first template that read it."""
    context = _utils.TemplateContext.current()
    template = context.template_value if isinstance(context.template_value, str) else ()
    link: Rendering | None = rendering
    while link and id(tag) not in link.effects:
        assert isinstance(link.request, LazyRequest)
        link.effects[id(tag)] = tag, None if context is link.request.context else template
        link = link.outer


class EagerRequest(Request):
    """Without data tags. Its effect is how the environment is left joining output, which an outer text may use."""

    __slots__ = ("_environment", "_options", "_template")
    ordinary_errors = (AnsibleUndefinedVariable,)

    def __init__(self, template: Function, templar: Any, text: str, options: dict[str, Any]) -> None:
        super().__init__(templar, text, templar.available_variables)
        self._template, self._options = template, options
        # In releases that have `_environment`, `environment` is a property that warns.
        self._environment = vars(templar).get("_environment") or templar.environment

    def key(self) -> Hashable:
        templar, options = self.engine, self._options
        if type(self.variables) is not dict or options.get("overrides") or options.get("convert_bare"):
            return None
        # A plugin's subclass may render in its own way.
        environment: Any = type(templar) is Templar and _describe(self._environment)
        # With other delimiters, a text could be rendered on the way without being noticed.
        if not environment or environment[2][: len(_DELIMITERS)] != _DELIMITERS:
            return None
        if templar.SINGLE_VAR.pattern != _ONE_NAME or self.text.startswith(_HEADER):
            return None
        how = [option for option in options.items() if option[0] not in ("static_vars", "overrides")]
        return self.text, *how, templar.jinja2_native, templar._fail_on_undefined_errors, environment

    def can_give_variables(self) -> bool:
        return bool(self.engine.jinja2_native)

    def only_name(self) -> str | None:
        """In a text such as `{{ port }}`, whose variable Ansible looks at before Jinja does."""
        match = self.engine.SINGLE_VAR.match(self.text)
        return match[1] if match else None

    def needs_no_jinja(self, name: str) -> bool:
        value = self.variables.get(name, "")
        return value is None or isinstance(value, numbers.Number)

    def render(self, rendering: Rendering | None) -> Any:
        with stack.limit.room():
            value = self._template(self.engine, self.text, **self._options)
        if rendering:
            rendering.effects["concat"] = self._environment.concat
        return value

    def repeat(self, effects: dict[Any, Any]) -> None:
        self._environment.concat = effects["concat"]

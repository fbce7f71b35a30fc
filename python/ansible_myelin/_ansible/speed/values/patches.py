"""Rendering a pure template once, and reusing its value while all that it read is unchanged.

These patches see each read that a template can make, and each thing that makes it impure. docs/architecture.md has the
rules. An entry is checked against the variables at each use. All are stale when plugins change.
"""

import functools
from typing import Any

from ansible.vars.hostvars import HostVarsVars

from ansible_myelin._ansible.common import events
from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.installation import Installation
from ansible_myelin._ansible.speed import host_variables, purity, stack
from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._ansible.speed.values import engines
from ansible_myelin._ansible.speed.values.cache import Cache, current, untrack, without_recording
from ansible_myelin._patching import Function, around, listens_to, replaces

_LAZY, _EAGER = features.WITH_DATA_TAGS, features.WITHOUT_DATA_TAGS
_TEMPLATING = "ansible._internal._templating."
_ENGINE = _TEMPLATING + "_engine:TemplateEngine."
_TEMPLAR = "ansible.template:Templar."
_HOSTS = "ansible.vars.hostvars:"
_REUSED = "A pure template's value is reused"
_RECORDED = "What a template reads is recorded"
_IMPURE = "A template that gets here is not reused"


def _is_template(text: str) -> bool:
    return ("{" in text and ("{{" in text or "{%" in text or "{#" in text)) or text.startswith("#jinja2")


def _shares_containers(rendered: Any, raw: Any) -> bool:
    """Without data tags, `hostvars` leaves an item as it is if it has a name such as `groups`."""
    if not isinstance(rendered, dict) or not isinstance(raw, dict):
        return False
    return any(isinstance(item, (dict, list)) and item is raw.get(key) for key, item in rendered.items())


class Values(Optimisation):
    name = "values"
    relies_on = (
        "jinja2.runtime:Context.resolve_or_missing",
        *(_HOSTS + name for name in ("HostVars", "HostVarsVars")),
        *(_ENGINE + name for name in ("template", "evaluate_expression", "_compile_template", "_compile_expression")),
        *(
            f"{_TEMPLATING}_jinja_bits:{name}"
            for name in ("AnsibleEnvironment", "AnsibleTemplate", "AnsibleTemplateExpression", "_new_context")
        ),
        *(f"{_TEMPLATING}_lazy_containers:_AnsibleLazyTemplate{name}" for name in ("Mixin", "Dict", "List")),
        _TEMPLATING + "_datatag:DeprecatedAccessAuditContext",
        *(_TEMPLAR + name for name in ("template", "do_template", "_compile_single_var")),
        "ansible.template.vars:AnsibleJ2Vars",
        "ansible.template:AnsibleContext",
        "ansible.template:JinjaPluginIntercept",
        _TEMPLATING + "_jinja_plugins:JinjaPluginIntercept",
    )

    def __init__(self, installation: Installation) -> None:
        super().__init__(installation)
        self._cache = Cache(self, host_variables.come_only_from_ansible)
        self._is_pure = functools.cache(purity.is_pure_plugin)

    @listens_to(events.plugins_changed)
    def forget(self) -> None:
        self._cache.forget()
        self._is_pure.cache_clear()

    def _render(
        self, compile_it: Function, is_expression: bool, engine: Any, text: str, options: Any, variables: Any
    ) -> Any:
        request = engines.LazyRequest(compile_it, engine, text, options, variables)
        key = request.key(is_expression)
        return self._cache.value_of(key, request) if key else without_recording(request.render, None)

    @around(_ENGINE + "_compile_template(template, options)", _REUSED, _LAZY)
    def reuse_template(self, compile_it: Function, engine: Any, template: str, options: Any) -> Function:
        # Upstream calls the result at once.
        return functools.partial(self._render, compile_it, False, engine, template, options)

    @around(_ENGINE + "_compile_expression(expression, options)", _REUSED, _LAZY)
    def reuse_expression(self, compile_it: Function, engine: Any, expression: str, options: Any) -> Function:
        return functools.partial(self._render, compile_it, True, engine, expression, options)

    @replaces(_TEMPLAR + "template(variable)", _REUSED, _EAGER)
    def reusing_texts(self, render: Function) -> Function:
        @functools.wraps(render)
        def template(templar: Any, variable: Any, *args: Any, **options: Any) -> Any:
            is_text = isinstance(variable, str) and _is_template(variable)
            if not is_text or hasattr(variable, "__UNSAFE__"):
                return render(templar, variable, *args, **options)
            request = engines.EagerRequest(render, templar, variable, options)
            if args or not (key := request.key()):
                with stack.limit.room():
                    return without_recording(render, templar, variable, *args, **options)
            if (name := request.only_name()) is not None and request.needs_no_jinja(name):
                if (rendering := current.get()) and rendering.is_tracked:
                    self._cache.note_read(rendering, request.variables, (name,))
                return render(templar, variable, **options)
            return self._cache.value_of(key, request)

        return template

    @replaces("jinja2.runtime:Context.resolve_or_missing(key)", _RECORDED)
    def recording_names(self, resolve: Function) -> Function:
        def resolve_or_missing(context: Any, key: str) -> Any:
            if (rendering := current.get()) and rendering.is_tracked:
                # Of a job's own variables, only this one is given to Jinja uncopied.
                if key == "vars" and rendering.request.can_give_variables():
                    rendering.is_tracked = False
                    return resolve(context, key)
                if rendering.context is None:
                    rendering.context = context
                paths = rendering.request.paths_to(key) if context is rendering.context else None
                for path in paths or [(key,)]:
                    self._cache.note_read(rendering, rendering.variables, path)
            return resolve(context, key)

        return resolve_or_missing

    @around(_HOSTS + "HostVars.__getitem__", _RECORDED)
    @around(_HOSTS + "HostVars.__contains__", _RECORDED)
    def record_host(self, ask: Function, hostvars: Any, name: Any) -> Any:
        if (rendering := current.get()) is None or not rendering.is_tracked:
            return ask(hostvars, name)
        # The rendering stays uncacheable if `ask` raises, or gives an answer that cannot be tracked.
        rendering.is_tracked, warnings = False, self.warnings.count
        answer = ask(hostvars, name)
        rendering.excuse(self.warnings.count - warnings)
        variables = answer._vars if type(answer) is HostVarsVars else None
        # Where there is no such item, Jinja takes an attribute.
        if not isinstance(name, str) or hasattr(hostvars, name):
            return answer
        rendering.is_tracked = variables is None or variables.get("inventory_hostname") == name
        rendering.inputs.hostvars = hostvars
        rendering.inputs.hosts.setdefault(name, {} if variables or answer is True else None)
        if variables and rendering.is_tracked:
            # So that a check makes the host's variables, with their warnings.
            self._cache.note_read(rendering, variables, ("inventory_hostname",))
        return answer

    @around(_HOSTS + "HostVarsVars.__getitem__", _RECORDED)
    @around(_HOSTS + "HostVarsVars.__contains__", _RECORDED)
    def record_hosts_variable(self, ask: Function, host: Any, name: Any) -> Any:
        if (rendering := current.get()) is None or not rendering.is_tracked:
            return ask(host, name)
        if not isinstance(name, str) or hasattr(host, name):
            return without_recording(ask, host, name)
        self._cache.note_read(rendering, host._vars, (name,))
        answer = ask(host, name)
        if rendering.request.can_give_variables() and _shares_containers(answer, host._vars.get(name)):
            untrack()
        return answer

    @around(
        _TEMPLATING + "_datatag:DeprecatedAccessAuditContext._notify",
        "A reused value warns as its rendering did",
        _LAZY,
    )
    def record_deprecation(self, notify: Function, context: Any, value: Any) -> None:
        notify(context, value)
        if rendering := current.get():
            (kind,) = context._type_interest
            engines.note_deprecation(rendering, kind.get_required_tag(value))

    @around(features.PLUGIN_TABLE + ".__getitem__(key)", "Only listed filters and tests are pure")
    def check_plugin(self, get: Function, table: Any, key: str) -> Any:
        if (rendering := current.get()) is None or not rendering.is_tracked:
            return get(table, key)
        rendering.is_tracked = False
        function = get(table, key)
        loader = table._plugin_loader if features.HAS_DATA_TAGS else table._pluginloader
        rendering.is_tracked = self._is_pure(loader.type, key)
        return function

    @replaces("jinja2.runtime:Context.call", "Only listed functions and methods are pure, and no lookup is")
    def checking_calls(self, call: Function) -> Function:
        def checked_call(context: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
            if (rendering := current.get()) and rendering.is_tracked:
                rendering.has_called = True
                rendering.is_tracked = purity.is_pure_callable(function, context.environment)
            return call(context, function, *args, **kwargs)

        return checked_call

    @around(_TEMPLATING + "_marker_behaviors:FailingMarkerBehavior.handle_marker", _IMPURE, _LAZY)
    def check_marker(self, handle: Function, *args: Any) -> Any:
        """An action that sorts errors by their kind has its own rules, which are not in the key."""
        rendering = current.get()
        if rendering and not (
            isinstance(request := rendering.request, engines.LazyRequest) and request.fails_on_undefined()
        ):
            untrack()
        return handle(*args)

    @around("jinja2.environment:Environment._load_template", _IMPURE)
    @around(_HOSTS + "HostVars.__iter__", _IMPURE)
    @around(_HOSTS + "HostVars.__len__", _IMPURE)
    @around(_HOSTS + "HostVars.__repr__", _IMPURE, _EAGER)
    @around(_HOSTS + "HostVarsVars.__iter__", _IMPURE)
    @around(_HOSTS + "HostVarsVars.__len__", _IMPURE)
    @around(_HOSTS + "HostVarsVars.__repr__", _IMPURE)
    @around(_TEMPLATING + "_marker_behaviors:ReplacingMarkerBehavior.handle_marker", _IMPURE, _LAZY)
    @around(_TEMPLATING + "_jinja_common:CapturedExceptionMarker.__init__", _IMPURE, _LAZY)
    @around(_TEMPLATING + "_jinja_bits:AnsibleEnvironment._access_const", _IMPURE, _LAZY)
    def note_impurity(self, function: Function, *args: Any, **kwargs: Any) -> Any:
        return without_recording(function, *args, **kwargs)

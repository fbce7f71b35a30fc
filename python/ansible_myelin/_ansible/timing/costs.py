"""Timing jobs, variables and templates.

Only a name or a place in a file is noted. A template's text is a value, and so is a key inside a variable.
"""

import contextvars
import time
from typing import Any

from ansible_myelin._ansible.common import events
from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.timing import remedies
from ansible_myelin._insight.meter import Label, Meter
from ansible_myelin._patching import Function, Need, PatchSet, Process, around, listens_to
from ansible_myelin._pool import scope as scopes

_ENGINE = "ansible._internal._templating._engine:TemplateEngine."
_TAGS = "ansible._internal._datatag._tags:"
_VARIABLES = "The report names the variables that cost most to render"
_TEMPLATES = "The report names the templates that cost most to render"
_ACTION = "ansible.plugins.action:ActionBase."
_MODULES = "The report says what starting and copying modules costs"
_FACTS = "The report says whether any fact is read"
_CONNECTIONS = ("ansible.plugins.connection.ssh", "ansible.plugins.connection.local")
# Without facts, each of these would gather some itself.
_READING_FACTS = ("dnf", "package", "service", "yum")
_WITHOUT_MODULES = ("pause", "raw", "reboot", "script", "wait_for_connection")

# The current job's meter. A thread that a plugin starts has none.
_meter: contextvars.ContextVar[Meter | None] = contextvars.ContextVar("myelin_meter", default=None)


class JobCosts(PatchSet):
    name = "job_costs"
    need = Need.REPORT
    processes = Process.WORKER

    def __init__(self, controllers_meter: Meter) -> None:
        _meter.set(controllers_meter)

    @listens_to(events.job_began)
    def begin(self) -> None:
        scope = scopes.required()
        _meter.set(meter := scope.note(Meter))
        scope.before_wait.append(meter.note_wait)

    @around("ansible.plugins.action:ActionBase.__init__", "The report tells a job's waiting from its computing")
    def note_wait(self, initialise: Function, action: Any, *args: Any, **kwargs: Any) -> None:
        initialise(action, *args, **kwargs)
        name, meter = type(action).__module__.rpartition(".")[2], _meter.get()
        if meter and scopes.current() and (getattr(action, "_requires_connection", True) or name == "pause"):
            meter.note_wait()
            meter.action = meter.action or action
            meter.has_read_facts |= name in _READING_FACTS
            meter.starts_python |= name not in _WITHOUT_MODULES and type(action._connection).__module__ in _CONNECTIONS

    @around("ansible.executor.task_executor:TaskExecutor._execute", "The report counts the items of loops")
    def count_item(self, execute: Function, executor: Any, *args: Any, **kwargs: Any) -> Any:
        task, meter = executor._task, _meter.get()
        if meter is None or (task.loop is None and not task.loop_with):
            return execute(executor, *args, **kwargs)
        # Ansible renders the arguments in place.
        meter.action, arguments = None, dict(task.args)
        result = execute(executor, *args, **kwargs)
        if meter.action:
            meter.items += 1
            if meter.items == 1:
                meter.loop_remedy = remedies.for_loop(executor, task, arguments, meter.action)
        return result

    @around(_ACTION + "_execute_module", _MODULES)
    def time_module(self, execute: Function, action: Any, *args: Any, **kwargs: Any) -> Any:
        if (meter := _meter.get()) is None or not meter.starts_python:
            return execute(action, *args, **kwargs)
        meter.module_calls += 1
        meter.longest_command, began = 0.0, time.perf_counter() - time.thread_time()
        result = execute(action, *args, **kwargs)
        if not (action._task.async_val or action._connection.get_option("pipelining")):
            # The longest command is the module. The others make its folder, copy it there and remove it.
            meter.copying += max(0.0, time.perf_counter() - time.thread_time() - began - meter.longest_command)
        return result

    @around(_ACTION + "_low_level_execute_command", _MODULES)
    def time_command(self, execute: Function, action: Any, *args: Any, **kwargs: Any) -> Any:
        began = time.perf_counter()
        result = execute(action, *args, **kwargs)
        if meter := _meter.get():
            meter.longest_command = max(meter.longest_command, time.perf_counter() - began)
        return result


class FactLookups(PatchSet):
    name = "fact_lookups"
    need = Need.REPORT
    processes = Process.CONTROLLER | Process.WORKER

    @around("ansible.plugins.lookup:LookupBase.__init__", _FACTS)
    def note_lookup(self, initialise: Function, lookup: Any, *args: Any, **kwargs: Any) -> None:
        initialise(lookup, *args, **kwargs)
        if (meter := _meter.get()) and type(lookup).__module__.endswith((".vars", ".varnames")):
            meter.has_read_facts = True


class LazyRenderCosts(PatchSet):
    """A variable is timed if it is a template. One inside a list or a dict is rendered later, and has only a place."""

    name = "render_costs"
    need = Need.REPORT
    processes = Process.CONTROLLER | Process.WORKER
    releases = features.WITH_DATA_TAGS
    uses = (_TAGS + "Origin.get_tag",)

    def __init__(self) -> None:
        from ansible._internal._datatag._tags import Origin

        self._origin_of = Origin.get_tag

    def _label(self, meter: Meter, text: str) -> Label | None:
        if name := meter.wanted:
            meter.wanted = None
            return name
        origin = self._origin_of(text)
        return (origin.path, origin.line_num) if origin and origin.path else None

    @around("jinja2.runtime:Context.resolve_or_missing(key)", _VARIABLES)
    def note_name(self, resolve: Function, context: Any, key: str) -> Any:
        if (meter := _meter.get()) is None:
            return resolve(context, key)
        meter.wanted = key if type(key) is str else None
        meter.has_read_facts = meter.has_read_facts or remedies.may_be_fact(key)
        try:
            return resolve(context, key)
        finally:
            meter.wanted = None

    @around(_ENGINE + "template(variable)", _TEMPLATES)
    def time_template(self, render: Function, engine: Any, variable: Any, **options: Any) -> Any:
        is_template = isinstance(variable, str) and "{" in variable
        if not (is_template and (meter := _meter.get()) and (label := self._label(meter, variable))):
            return render(engine, variable, **options)
        outer = meter.enter(label)
        try:
            return render(engine, variable, **options)
        finally:
            meter.switch(outer)

    @around(_ENGINE + "evaluate_expression(expression)", _TEMPLATES)
    def time_expression(self, evaluate: Function, engine: Any, expression: Any, **options: Any) -> Any:
        if not ((meter := _meter.get()) and (label := self._label(meter, expression))):
            return evaluate(engine, expression, **options)
        outer = meter.enter(label)
        try:
            return evaluate(engine, expression, **options)
        finally:
            meter.switch(outer)


class EagerRenderCosts(PatchSet):
    """A variable is rendered whole as it is read, and the templates in it count as its own time."""

    name = "render_costs"
    need = Need.REPORT
    processes = Process.CONTROLLER | Process.WORKER
    releases = features.WITHOUT_DATA_TAGS

    @around("ansible.template.vars:AnsibleJ2Vars.__getitem__(varname)", _VARIABLES)
    def time_variable(self, read: Function, variables: Any, varname: str) -> Any:
        if (meter := _meter.get()) is None or type(varname) is not str:
            return read(variables, varname)
        meter.has_read_facts = meter.has_read_facts or remedies.may_be_fact(varname)
        outer = meter.enter(varname)
        try:
            return read(variables, varname)
        finally:
            meter.switch(outer)

    @around("ansible.template:Templar.template(variable)", _FACTS)
    def note_lone_variable(self, render: Function, templar: Any, variable: Any, *args: Any, **kwargs: Any) -> Any:
        """Upstream gives a number or a boolean that a template only names without asking Jinja."""
        meter = _meter.get()
        if meter and not meter.has_read_facts and isinstance(variable, str):
            lone = templar.SINGLE_VAR.match(variable)
            meter.has_read_facts = bool(lone) and remedies.may_be_fact(lone[1])
        return render(templar, variable, *args, **kwargs)

    @around("ansible.template:Templar.do_template(data)", _TEMPLATES)
    def time_template(self, render: Function, templar: Any, data: Any, *args: Any, **kwargs: Any) -> Any:
        if not ((meter := _meter.get()) and (label := _place_of(meter, templar, data))):
            return render(templar, data, *args, **kwargs)
        outer, outer_file = meter.enter(label), meter.open_file
        meter.open_file = outer_file if label[1] else label[0]
        try:
            return render(templar, data, *args, **kwargs)
        finally:
            meter.switch(outer)
            meter.open_file = outer_file


def _place_of(meter: Meter, templar: Any, text: Any) -> tuple[str, int | None] | None:
    file, line, _ = getattr(text, "ansible_pos", (None, None, None))
    if file and line:
        return None if meter.current.is_variable or file.startswith("<") else (str(file), line)
    # The `template` action and lookup name their file there. A mapping of another type may be made on first read.
    variables = templar.available_variables
    file = variables.get("template_fullpath") if isinstance(variables, dict) else None
    # It is marked unsafe, which `str` would keep.
    return (str.__str__(file), None) if isinstance(file, str) and file != meter.open_file else None


PATCH_SETS: tuple[type[PatchSet], ...] = (JobCosts, FactLookups, LazyRenderCosts, EagerRenderCosts)


def patch_sets(controllers_meter: Meter) -> list[PatchSet]:
    """Those that suit this release. One whose names are missing is left out, as `myelin doctor` says."""
    kinds = [kind for kind in (LazyRenderCosts, EagerRenderCosts) if kind.releases and not kind.problem()]
    # If templates cannot be timed, their reads are not seen either, so assume that they read facts.
    controllers_meter.has_read_facts = not kinds
    return [JobCosts(controllers_meter), FactLookups(), *(kind() for kind in kinds)]

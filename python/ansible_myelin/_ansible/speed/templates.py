"""Compiling each Jinja text once, in one process, for all of them.

Only code is kept, never a value. Jinja may call a filter while it compiles, as in `{{ 10 | random }}`, and such
code is not kept. Stale when plugins change, since the code depends on how each filter takes its arguments.
"""

import contextvars
import hashlib
import marshal
import operator
from types import CodeType
from typing import Any

import jinja2.environment
import jinja2.nodes

from ansible_myelin._ansible import features, vetting, warned
from ansible_myelin._ansible.speed import events
from ansible_myelin._pool import scope as scopes
from ansible_myelin._wrapping import Function, around

SEAMS = (
    "jinja2.environment:Environment.compile(source, name, filename, raw, defer_init)",
    "jinja2.environment:Environment.compile_expression(source, undefined_to_none)",
    "jinja2.environment:TemplateExpression",
    "jinja2.nodes:_FilterTestCommon.as_const",
    *features.TEMPLATE_SEAMS,
)

_MOST_BYTES = 32 << 20
_settings_of = operator.attrgetter(
    "block_start_string",
    "block_end_string",
    "variable_start_string",
    "variable_end_string",
    "comment_start_string",
    "comment_end_string",
    "line_statement_prefix",
    "line_comment_prefix",
    "trim_blocks",
    "lstrip_blocks",
    "newline_sequence",
    "keep_trailing_newline",
    "optimized",
    "autoescape",
)

_code: dict[bytes, CodeType | bytes] = {}
_size = 0


class _Compilation:
    code: CodeType | None = None
    called_a_plugin = False


_compilation: contextvars.ContextVar[_Compilation | None] = contextvars.ContextVar("myelin_compilation", default=None)


def _key(environment: Any, source: Any, *details: Any) -> bytes | None:
    kind = type(environment)
    if not isinstance(source, str) or not kind.__module__.startswith("ansible."):
        return None
    if vetting.may_have_adjusted_templating(scopes.current()):
        # A plugin can do that in ways that the key does not cover.
        return None
    how = (kind.__name__, _settings_of(environment), list(environment.extensions), features.compile_mode(), details)
    return hashlib.sha256(repr(how).encode() + str.encode(source, "utf-8", "surrogatepass")).digest()


def _recall(key: bytes) -> CodeType | None:
    code = _code.get(key)
    if isinstance(code, bytes):
        code = _code[key] = marshal.loads(code)
    return code


def _keep(key: bytes, marshalled: bytes) -> None:
    global _size
    if _size > _MOST_BYTES:
        _forget()
    if key not in _code:
        _code[key] = marshalled
        _size += len(marshalled)


def _forget() -> None:
    global _size
    _code.clear()
    _size = 0


def _compiled(compile_expression: Function, *args: Any) -> Any:
    token = _compilation.set(compilation := _Compilation())
    try:
        compile_expression(*args)
    finally:
        _compilation.reset(token)
    return compilation.code


def _compile_and_keep(key: bytes, compile_it: Function, *args: Any) -> Any:
    warnings = warned.count
    token = _compilation.set(compilation := _Compilation())
    try:
        result = compile_it(*args)
    finally:
        _compilation.reset(token)
    code = result if isinstance(result, CodeType) else compilation.code
    scope = scopes.current()
    if (
        code
        and not compilation.called_a_plugin
        and warned.count == warnings
        and not vetting.may_have_adjusted_templating(scope)
    ):
        _keep(key, marshalled := marshal.dumps(code))
        # Nothing that an unvetted plugin could have touched outlives its process.
        if scope and not scope.unvetted:
            scope.lessons.append((key, marshalled))
    return result


def install() -> None:
    environments = jinja2.environment.Environment
    events.plugins_changed.append(_forget)
    events.lesson.append(_keep)

    @around(environments, "compile")
    def _(compile_it: Function, environment: Any, source: Any, *args: Any, **kwargs: Any) -> Any:
        # A text, or a file with its name and path.
        key = _key(environment, source, *args) if len(args) < 3 and not kwargs else None
        if key and (code := _recall(key)):
            return events.hit("templates", code, lambda: compile_it(environment, source, *args))
        if key:
            return _compile_and_keep(key, compile_it, environment, source, *args)
        code = compile_it(environment, source, *args, **kwargs)
        if compilation := _compilation.get():
            compilation.code = code
        return code

    @around(environments, "compile_expression")
    def _(compile_it: Function, environment: Any, source: Any, undefined_to_none: bool = True) -> Any:
        key = _key(environment, source, None, None, "expression")
        if key is None:
            return compile_it(environment, source, undefined_to_none)
        if code := _recall(key):
            code = events.hit("templates", code, lambda: _compiled(compile_it, environment, source, undefined_to_none))
            template = environment.template_class.from_code(environment, code, environment.make_globals(None))
            return jinja2.environment.TemplateExpression(template, undefined_to_none)
        return _compile_and_keep(key, compile_it, environment, source, undefined_to_none)

    @around(jinja2.nodes._FilterTestCommon, "as_const")
    def _(fold: Function, *args: Any, **kwargs: Any) -> Any:
        called = True
        try:
            return fold(*args, **kwargs)
        except jinja2.nodes.Impossible as refusal:
            # It has a cause only when the plugin ran and failed.
            called = refusal.__cause__ is not None
            raise
        finally:
            if called and (compilation := _compilation.get()):
                compilation.called_a_plugin = True

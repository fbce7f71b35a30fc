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

from ansible_myelin._ansible.common import events
from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.installation import Installation
from ansible_myelin._ansible.plugins import vetting
from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._patching import Function, around, listens_to
from ansible_myelin._pool import scope as scopes

_ENVIRONMENT = "jinja2.environment:Environment."
_BITS = "ansible._internal._templating._jinja_bits:"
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


def _compiled(compile_expression: Function, *args: Any) -> Any:
    token = _compilation.set(compilation := _Compilation())
    try:
        compile_expression(*args)
    finally:
        _compilation.reset(token)
    return compilation.code


class Templates(Optimisation):
    name = "templates"
    uses = ("jinja2.environment:TemplateExpression", *features.COMPILE_MODE)
    relies_on = (
        *(_ENVIRONMENT + name for name in ("compile", "compile_expression", "_parse", "_generate", "_compile")),
        "jinja2.nodes:_FilterTestCommon.as_const",
        *(_BITS + name for name in ("AnsibleCodeGenerator", "AnsibleLexer", "AnsibleEnvironment._compile")),
    )

    def __init__(self, installation: Installation) -> None:
        super().__init__(installation)
        self._code: dict[bytes, CodeType | bytes] = {}
        self._size = 0

    def _recall(self, key: bytes) -> CodeType | None:
        code = self._code.get(key)
        if isinstance(code, bytes):
            code = self._code[key] = marshal.loads(code)
        return code

    @listens_to(events.cache_entry)
    def keep(self, key: bytes, marshalled: bytes) -> None:
        if self._size > _MOST_BYTES:
            self.forget()
        if key not in self._code:
            self._code[key] = marshalled
            self._size += len(marshalled)

    @listens_to(events.plugins_changed)
    def forget(self) -> None:
        self._code.clear()
        self._size = 0

    def _compile_and_keep(self, key: bytes, compile_it: Function, *args: Any) -> Any:
        warnings = self.warnings.count
        token = _compilation.set(compilation := _Compilation())
        try:
            result = compile_it(*args)
        finally:
            _compilation.reset(token)
        code = result if isinstance(result, CodeType) else compilation.code
        scope = scopes.current()
        is_repeatable = not compilation.called_a_plugin and self.warnings.count == warnings
        if code and is_repeatable and not vetting.may_have_adjusted_templating(scope):
            self.keep(key, marshalled := marshal.dumps(code))
            # Nothing that an unvetted plugin could have touched outlives its process.
            if scope and not scope.unvetted:
                scope.cache_entries.append((key, marshalled))
        return result

    @around(_ENVIRONMENT + "compile(source, name, filename, raw, defer_init)", "Each template is compiled once")
    def compile_once(self, compile_it: Function, environment: Any, source: Any, *args: Any, **kwargs: Any) -> Any:
        # A text, or a file with its name and path.
        key = _key(environment, source, *args) if len(args) < 3 and not kwargs else None
        if key and (code := self._recall(key)):
            return self.hit(code, compile_it, environment, source, *args)
        if key:
            return self._compile_and_keep(key, compile_it, environment, source, *args)
        code = compile_it(environment, source, *args, **kwargs)
        if compilation := _compilation.get():
            compilation.code = code
        return code

    @around(_ENVIRONMENT + "compile_expression(source, undefined_to_none)", "Each expression is compiled once")
    def compile_expression_once(
        self, compile_it: Function, environment: Any, source: Any, undefined_to_none: bool = True
    ) -> Any:
        key = _key(environment, source, None, None, "expression")
        if key is None:
            return compile_it(environment, source, undefined_to_none)
        if code := self._recall(key):
            code = self.hit(code, _compiled, compile_it, environment, source, undefined_to_none)
            template = environment.template_class.from_code(environment, code, environment.make_globals(None))
            return jinja2.environment.TemplateExpression(template, undefined_to_none)
        return self._compile_and_keep(key, compile_it, environment, source, undefined_to_none)

    @around("jinja2.nodes:_FilterTestCommon.as_const", "Code in which a filter has been folded is not kept")
    def note_folding(self, fold: Function, *args: Any, **kwargs: Any) -> Any:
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

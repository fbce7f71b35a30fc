"""Compiling each template source once, in one process, for all of the run's processes.

Only code is kept, never a value. It depends on how each filter and test takes its arguments, which is checked at each
use. Jinja may call a filter while it compiles, as in `{{ '/etc' | realpath }}`, and then the code is kept only if the
filter is pure.
"""

import collections
import contextvars
import functools
import hashlib
import logging
import marshal
from types import CodeType
from typing import Any, NamedTuple

import jinja2.environment
import jinja2.nodes
from ansible.errors import AnsibleError

from ansible_myelin._ansible.common import events
from ansible_myelin._ansible.common.code import Code
from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.installation import Installation
from ansible_myelin._ansible.protocol.notes import UnvettedPlugins
from ansible_myelin._ansible.speed import environments, purity, stack
from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._patching import Function, around, listens_to
from ansible_myelin._pool import scope as scopes

_ENVIRONMENT = "jinja2.environment:Environment."
_BITS = "ansible._internal._templating._jinja_bits:"
_COMPILER = (*(f"jinja2.{name}" for name in ("lexer", "parser", "optimizer", "compiler")), _BITS.rstrip(":"))
_PREFIX = b"jinja "
_MOST_BYTES = 32 << 20

_log = logging.getLogger(__name__)
# "filter" or "test", and a name.
_Plugin = tuple[str, str]


class _Entry(NamedTuple):
    code: CodeType
    # How each filter and test that the code calls takes its arguments.
    plugins: dict[_Plugin, str]
    folded: set[_Plugin]


class _Compilation:
    def __init__(self) -> None:
        self.code: CodeType | None = None
        self.plugins: list[_Plugin] = []
        self.folded: set[_Plugin] = set()


_compilation: contextvars.ContextVar[_Compilation | None] = contextvars.ContextVar("myelin_compilation", default=None)


def _plugin_of(node: Any) -> _Plugin:
    return "filter" if isinstance(node, jinja2.nodes.Filter) else "test", "".join(node.name)


def _calling_of(environment: Any, plugin: _Plugin) -> str:
    try:
        function = (environment.filters if plugin[0] == "filter" else environment.tests).get(plugin[1])
    except (AnsibleError, jinja2.TemplateError):
        function = None
    marks = ("jinja_pass_arg", "contextfilter", "evalcontextfilter", "environmentfilter")
    return "absent" if function is None else repr([getattr(function, mark, None) for mark in marks])


_written = functools.lru_cache(maxsize=256)(repr)


def _key(environment: Any, source: Any, *details: Any) -> bytes | None:
    if not isinstance(source, str) or not (settings := environments.describe(environment)):
        return None
    how = _written((settings, features.compile_mode(), details))
    return _PREFIX + hashlib.sha256(how.encode() + str.encode(source, "utf-8", "surrogatepass")).digest()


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
        self._entries: dict[bytes, _Entry] = {}
        self._size = 0
        self._compiler: Code | None = None
        self._is_pure = functools.cache(purity.is_pure_plugin)
        # Why texts were compiled in this process.
        self.misses: collections.Counter[str] = collections.Counter()

    def _key(self, environment: Any, source: Any, *details: Any) -> bytes | None:
        scope = scopes.current()
        # What an unvetted plugin's patch makes of a template is for its own job alone.
        is_patched = (
            scope and UnvettedPlugins in scope.verdict.notes and not (self._compiler and self._compiler.unchanged())
        )
        return None if is_patched else _key(environment, source, *details)

    def _miss(self, cause: str) -> None:
        self.misses[cause] += 1
        _log.debug("a text is compiled: %s", cause)

    def _recall(self, key: bytes | None, environment: Any) -> CodeType | None:
        entry = self._entries.get(key) if key else None
        if key and entry is None and (marshalled := self.shared_cache.get(key)):
            entry = self._keep(key, marshalled)
        if entry is None:
            self._miss("it is new, or was not kept" if key else "a plugin has changed the environment")
        elif any(_calling_of(environment, plugin) != calling for plugin, calling in entry.plugins.items()):
            self._miss("another plugin has the name of one that it uses")
        elif self._are_pure(environment, entry.folded):
            return entry.code
        return None

    def _are_pure(self, environment: Any, folded: set[_Plugin]) -> bool:
        if folded and not (environments.has_own_plugins(environment) and all(self._is_pure(*each) for each in folded)):
            self._miss("Jinja calls an impure filter as it compiles")
            return False
        return True

    def _keep(self, key: bytes, marshalled: bytes) -> _Entry:
        if self._size > _MOST_BYTES:
            self._entries, self._size = {}, 0
        self._size += len(marshalled)
        entry = self._entries[key] = _Entry(*marshal.loads(marshalled))
        return entry

    @listens_to(events.play_changed)
    def note_compiler(self, _: object) -> None:
        if not (self._compiler and self._compiler.unchanged()):
            self._compiler = Code(*_COMPILER)

    @listens_to(events.plugins_changed)
    def forget_purity(self) -> None:
        self._is_pure.cache_clear()

    def _compile_and_keep(self, key: bytes, compile_it: Function, environment: Any, *args: Any) -> Any:
        warnings = self.warnings.count
        token = _compilation.set(compilation := _Compilation())
        try:
            result = compile_it(environment, *args)
        finally:
            _compilation.reset(token)
        code = result if isinstance(result, CodeType) else compilation.code
        if code and self.warnings.count == warnings and self._are_pure(environment, compilation.folded):
            plugins = {plugin: _calling_of(environment, plugin) for plugin in compilation.plugins}
            self._keep(key, marshalled := marshal.dumps((code, plugins, compilation.folded)))
            self.shared_cache.put(key, marshalled)
        return result

    @around(_ENVIRONMENT + "compile(source, name, filename, raw, defer_init)", "Each template is compiled once")
    def compile_once(self, compile_it: Function, environment: Any, source: Any, *args: Any, **kwargs: Any) -> Any:
        # A text, or a file with its name and path.
        is_text = isinstance(source, str) and len(args) < 3 and not kwargs
        # Without data tags, Ansible names a recursive loop only if the stack runs out in the compiler.
        is_text = is_text and not stack.limit.is_past_usual()
        key = self._key(environment, source, *args) if is_text else None
        if is_text and (code := self._recall(key, environment)):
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
        key = self._key(environment, source, None, None, "expression")
        if code := self._recall(key, environment):
            code = self.hit(code, _compiled, compile_it, environment, source, undefined_to_none)
            template = environment.template_class.from_code(environment, code, environment.make_globals(None))
            return jinja2.environment.TemplateExpression(template, undefined_to_none)
        if key is None:
            return compile_it(environment, source, undefined_to_none)
        return self._compile_and_keep(key, compile_it, environment, source, undefined_to_none)

    @around(_ENVIRONMENT + "_generate(source)", "Code is kept with the filters and tests that it was made for")
    def note_plugins(self, generate: Function, environment: Any, source: Any, *args: Any, **kwargs: Any) -> Any:
        if compilation := _compilation.get():
            compilation.plugins += map(_plugin_of, source.find_all((jinja2.nodes.Filter, jinja2.nodes.Test)))
        return generate(environment, source, *args, **kwargs)

    @around("jinja2.nodes:_FilterTestCommon.as_const", "Code in which an impure filter has been folded is not kept")
    def note_folding(self, fold: Function, node: Any, *args: Any, **kwargs: Any) -> Any:
        called = True
        try:
            return fold(node, *args, **kwargs)
        except jinja2.nodes.Impossible as refusal:
            # Jinja's exception has a cause only when the filter or test ran and failed.
            called = refusal.__cause__ is not None
            raise
        finally:
            if called and (compilation := _compilation.get()):
                compilation.folded.add(_plugin_of(node))

"""Going through only as much data as a template needs, and through that natively. Nothing is cached.

Upstream wraps every variable for each text that it renders, and takes each item of a result through the whole engine.
"""

import functools
from collections.abc import Iterable, Iterator, MutableMapping
from typing import Any

from ansible_myelin import _native
from ansible_myelin._ansible.compat import features, value_types
from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._patching import Function, around, replaces

_TEMPLATING = "ansible._internal._templating."
_BITS = _TEMPLATING + "_jinja_bits:"
_MIXIN = _TEMPLATING + "_lazy_containers:_AnsibleLazyTemplateMixin"
_VISITOR = "ansible._internal._json:AnsibleVariableVisitor"
_SCALARS = frozenset({type(None), bool, str, int, float, *map(value_types.TAGGED.get, (str, int, float))})


class _OnDemand(MutableMapping[str, Any]):
    """Stands in for the lazy dict of all variables, and puts each in a real one as it is first read."""

    __slots__ = ("_lazy", "_variables")

    def __init__(self, variables: dict[str, Any], lazy: dict[str, Any]) -> None:
        self._variables, self._lazy = variables.copy(), lazy

    def __getitem__(self, name: str) -> Any:
        if name not in self._lazy:
            dict.__setitem__(self._lazy, name, value_types.UNREAD(self._variables[name]))
        return self._lazy[name]

    def __contains__(self, name: object) -> bool:
        return name in self._variables

    def __setitem__(self, name: str, value: Any) -> None:
        self._variables[name] = self._lazy[name] = value

    def __delitem__(self, name: str) -> None:
        del self._variables[name]
        dict.pop(self._lazy, name, None)

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)

    def __repr__(self) -> str:
        return repr(dict(self))

    def copy(self) -> "_OnDemand":
        """A filter that takes Jinja's context can copy its `parent`, which copies this."""
        return _OnDemand(self._variables, self._lazy.copy())


@functools.cache
def _copier() -> _native.Copier:
    from ansible._internal._datatag import _tags

    return _native.Copier(
        plain=[type(None), bool, *value_types.TAGGED],
        tagged=value_types.TAGGED,
        lazy=value_types.LAZY,
        unread=value_types.UNREAD,
        trust_tag=_tags.TrustedAsTemplate,
        idle_tags=[_tags.Origin, _tags.VaultedValue, _tags.SourceWasEncrypted],
    )


class Containers(Optimisation):
    name = "containers"
    releases = features.WITH_DATA_TAGS
    relies_on = (
        *(_BITS + name for name in ("_new_context", "_flatten_and_lazify_vars", "_finalize_template_result")),
        *(_BITS + name for name in ("_finalize_collection", "_finalize_dict", "_finalize_list")),
        *(f"{_TEMPLATING}_lazy_containers:_AnsibleLazyTemplate{name}" for name in ("Mixin", "Dict", "List")),
        _TEMPLATING + "_engine:TemplateEngine.template",
        _TEMPLATING + "_engine:TemplateEngine._trust_check",
        _VISITOR,
    )

    @replaces(_BITS + "_flatten_and_lazify_vars(mapping)", "Only the variables that a template reads are wrapped")
    def wrapping_on_demand(self, wrap_all: Function) -> Function:
        from ansible._internal._templating._lazy_containers import lazify_container

        def wrap(mapping: Any) -> Iterable[Any]:
            if type(mapping) is dict:
                return [_OnDemand(mapping, lazify_container({}))] if mapping else []
            return [mapping] if type(mapping) is _OnDemand else wrap_all(mapping)

        return wrap

    @replaces(_MIXIN + "._try_create(item)", "A value that is no container is returned at once")
    def skipping_scalars(self, wrap: Function) -> Any:
        def wrap_container(item: Any, *args: Any, **kwargs: Any) -> Any:
            return item if type(item) in _SCALARS else wrap(item, *args, **kwargs)

        return staticmethod(wrap_container)

    @replaces(_BITS + "_finalize_collection(o, mode)", "Data with no template in it is copied natively")
    def copying_natively(self, finalize: Function) -> Function:
        from ansible._internal._templating._jinja_common import _TemplateConfig

        rendered = _copier().rendered

        def finalize_collection(value: Any, *args: Any) -> Any:
            # Unless it ignores them, Ansible must see each untrusted string that looks like a template, to warn.
            is_quiet = _TemplateConfig.untrusted_template_handler.action.name == "IGNORE"
            if is_quiet and (twin := rendered(value)) is not None:
                return self.hit(twin, finalize, value, *args)
            return finalize(value, *args)

        return finalize_collection

    @around(_VISITOR + ".visit(value)", "A result loses its tags natively, on its way to callbacks")
    def untag_natively(self, visit: Function, visitor: Any, value: Any) -> Any:
        only_untags = visitor.convert_to_native_values and not visitor.trusted_as_template and not visitor.origin
        if only_untags and getattr(visitor, "visit_keys", False) and type(visitor).__name__ == "AnsibleVariableVisitor":
            return self.hit(_copier().untagged(value, functools.partial(visit, visitor)), visit, visitor, value)
        return visit(visitor, value)

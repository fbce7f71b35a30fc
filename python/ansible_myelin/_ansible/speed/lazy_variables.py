"""Wrapping each variable for the template engine once, and not at every render of every template.

A wrapper only points at its value, so it is never stale.
"""

from typing import Any

from ansible_myelin import _native
from ansible_myelin._ansible.speed.events import hits

SEAMS = (
    "ansible._internal._templating._lazy_containers:_LazyValue.value",
    "ansible._internal._templating._lazy_containers:_LazyValueSource(source, templar, lazy_options)",
    "ansible._internal._templating._lazy_containers:_AnsibleLazyTemplateDict._lazy_values(values, lazy_options)",
)

# Smaller mappings are mostly results, which nobody renders twice.
_FEWEST_VALUES = 30


def install() -> None:
    from ansible._internal._templating import _lazy_containers as lazy

    upstream = lazy._AnsibleLazyTemplateDict._lazy_values
    wrappers: dict[int, Any] = {}

    def lazy_values(values: Any, lazy_options: Any) -> Any:
        if type(values) is not dict or len(values) < _FEWEST_VALUES:
            return upstream(values, lazy_options)
        hits["lazy_variables"] += 1
        wrapped = _native.wrap_values(values, lazy._LazyValue, wrappers)
        return lazy._LazyValueSource(
            source=wrapped, templar=upstream({}, lazy_options).templar, lazy_options=lazy_options
        )

    lazy._AnsibleLazyTemplateDict._lazy_values = staticmethod(lazy_values)

"""Returning a string that holds no template at once, before the engine sets up to render it. Nothing is cached."""

from typing import Any

from ansible_myelin._ansible.speed import events
from ansible_myelin._wrapping import Function, around

SEAMS = (
    "ansible._internal._templating._engine:TemplateEngine.template(variable)",
    "ansible._internal._templating._engine:TemplateEngine.is_template(data)",
    "ansible._internal._templating._jinja_bits:_JinjaConstTemplate",
    "ansible.module_utils._internal._datatag:_AnsibleTaggedStr",
    "ansible.module_utils._internal._datatag:_AnsibleTaggedInt",
)


def install() -> None:
    from ansible._internal._templating._engine import TemplateEngine
    from ansible._internal._templating._jinja_bits import _JinjaConstTemplate
    from ansible.module_utils._internal._datatag import _AnsibleTaggedInt, _AnsibleTaggedStr

    render = TemplateEngine.template

    def template(engine: Any, variable: Any, **options: Any) -> Any:
        kind = type(variable)
        # Only `options` can bring other delimiters.
        if (kind is str or kind is _AnsibleTaggedStr) and "options" not in options:
            # Upstream takes this tag off.
            is_constant = kind is not str and _JinjaConstTemplate in variable._ansible_tags_mapping
            if "{" not in variable and not variable.startswith("#jinja2") and not is_constant:
                return events.hit("plain_values", variable, lambda: render(engine, variable, **options))
        elif kind is _AnsibleTaggedInt:
            return variable
        return render(engine, variable, **options)

    TemplateEngine.template = template

    @around(TemplateEngine, "is_template")
    def _(search: Function, engine: Any, data: Any, *args: Any, **kwargs: Any) -> Any:
        # Every block asks this of its `collections`, for each job.
        return (type(data) is not list or bool(data)) and search(engine, data, *args, **kwargs)

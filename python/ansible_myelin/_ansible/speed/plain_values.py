"""Returning a string that holds no template at once, before the engine sets up to render it. Nothing is cached."""

from typing import Any

from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._patching import Function, around, replaces

_TEMPLATING = "ansible._internal._templating."
_ENGINE = _TEMPLATING + "_engine:TemplateEngine."
_TAGGED = "ansible.module_utils._internal._datatag:_AnsibleTagged"


class PlainValues(Optimisation):
    name = "plain_values"
    releases = features.WITH_DATA_TAGS
    uses = (_TEMPLATING + "_jinja_bits:_JinjaConstTemplate", _TAGGED + "Str", _TAGGED + "Int")
    relies_on = (
        *(_ENGINE + name for name in ("template", "is_template", "_finalize_top_level_template_result")),
        _TEMPLATING + "_jinja_bits:is_possibly_template",
        _TEMPLATING + "_jinja_bits:TemplateOverrides",
        _TEMPLATING + "_jinja_bits:_finalize_template_result",
    )

    @replaces(_ENGINE + "template(variable)", "A string with no template in it is returned at once")
    def skipping_plain_values(self, render: Function) -> Function:
        from ansible._internal._templating._jinja_bits import _JinjaConstTemplate
        from ansible.module_utils._internal._datatag import _AnsibleTaggedInt, _AnsibleTaggedStr

        def template(engine: Any, variable: Any, **options: Any) -> Any:
            kind = type(variable)
            # Only `options` can bring other delimiters.
            if (kind is str or kind is _AnsibleTaggedStr) and "options" not in options:
                # Upstream takes this tag off.
                is_constant = kind is not str and _JinjaConstTemplate in variable._ansible_tags_mapping
                if "{" not in variable and not variable.startswith("#jinja2") and not is_constant:
                    return self.hit(variable, lambda: render(engine, variable, **options))
            elif kind is _AnsibleTaggedInt:
                return variable
            return render(engine, variable, **options)

        return template

    @around(_ENGINE + "is_template(data)", "Every block asks this of its empty `collections`, for each job")
    def skip_empty_list(self, search: Function, engine: Any, data: Any, *args: Any, **kwargs: Any) -> Any:
        return (type(data) is not list or bool(data)) and search(engine, data, *args, **kwargs)

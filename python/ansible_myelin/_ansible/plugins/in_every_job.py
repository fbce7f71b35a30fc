"""The plugins that every job's variables go through."""

from typing import Any

from ansible import constants
from ansible.plugins.loader import vars_loader

from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.plugins.lists import Safety
from ansible_myelin._ansible.plugins.vetting import Vetting, name_of


def jinja_extensions() -> list[str]:
    names = constants.DEFAULT_JINJA2_EXTENSIONS or []
    return names.replace(",", " ").split() if isinstance(names, str) else list(names)


def plugins(vetting: Vetting, manager: Any) -> dict[str, Safety]:
    """By type and name, as in `vars:host_group_vars`."""
    found = {}
    # Asking the loader for a vars plugin would load it once more than in stock.
    for name, (_, known) in list(vars_loader._plugin_instance_cache.items()):
        context = known if known.resolved else vars_loader.find_plugin_with_context(name)
        if context.resolved:
            short = name.removeprefix("ansible.legacy.")
            found[f"vars:{short}"] = vetting.safety(short, context.plugin_resolved_path)
    if hasattr(cache := features.cache_plugin(manager._fact_cache), "_original_path"):
        found[f"cache:{name_of(cache)}"] = vetting.safety_of(cache)
    for name in jinja_extensions():
        if not name.startswith("jinja2.ext."):
            found[f"extension:{name}"] = vetting.safety(name, None)
    return found

"""Every difference between ansible-core releases, named by feature."""

import contextlib
import importlib
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from ansible import constants
from ansible.config.manager import ConfigManager
from ansible.executor.process.worker import WorkerProcess
from ansible.plugins.strategy import StrategyBase
from ansible.utils import display
from ansible.vars import manager

from ansible_myelin._patching import Releases, targets


def _module(name: str) -> ModuleType | None:
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


_tasks: Any = _module("ansible._internal._task")
_jinja: Any = _module("ansible._internal._templating._jinja_bits")
_secrets: Any = _module("ansible.module_utils._internal._secrets")

# Values carry tags, templates get copies of containers, warnings go into results, and workers leave the terminal.
WITH_DATA_TAGS = Releases(first=(2, 19))
# Module payloads are built under semaphores that the controller makes, and templates can change a variable itself.
WITHOUT_DATA_TAGS = Releases(last=(2, 18))
# Workers edit the inventory in mid-job, through requests that the controller's main thread serves.
WITH_INVENTORY_RPC = Releases(first=(2, 21))
# `vars` and the top-level facts carry a deprecation.
WITH_DEPRECATED_VARS = Releases(first=(2, 20), has_feature=hasattr(manager, "_DEPRECATE_VARS"))
WITH_DEPRECATED_FACTS = Releases(first=(2, 20), has_feature=hasattr(manager, "_DEPRECATE_TOP_LEVEL_FACT_TAG"))
WITH_FACT_CLEANER = Releases(first=(2, 20), has_feature=hasattr(manager, "_clean_and_deprecate_top_level_facts"))

HAS_DATA_TAGS = bool(WITH_DATA_TAGS)
DETACHES_WORKERS = hasattr(WorkerProcess, "_detach")
HAS_UNIFIED_RESULTS = hasattr(_tasks, "UnifiedTaskResult")
HAS_INVENTORY_RPC = hasattr(StrategyBase, "_process_rpc_queue")

# The method that gives all of a plugin's options. Some series gained `_and_origins` in a patch release.
ALL_OPTIONS = "get_plugin_options" + "_and_origins" * hasattr(ConfigManager, "get_plugin_options_and_origins")
# The class that collects a job's warnings for its result, which moved in 2.19.3.
WARNING_CONTEXT = (
    "ansible.utils.display:_DeferredWarningContext"
    if hasattr(display, "_DeferredWarningContext")
    else "ansible._internal._display_utils:DeferredWarningContext"
)
# An environment's filters, or its tests.
PLUGIN_TABLE = f"ansible.{'_internal._templating._jinja_plugins' if HAS_DATA_TAGS else 'template'}:JinjaPluginIntercept"
# What `compile_mode` reads.
COMPILE_MODE = tuple(
    f"ansible._internal._templating._jinja_bits:{name}"
    for name in ("_TemplateCompileContext.current", "_TemplateConfig.allow_embedded_templates")
    if HAS_DATA_TAGS
)


@contextlib.contextmanager
def task_context(task: Any, task_vars: dict[str, Any], host: Any) -> Iterator[None]:
    """What a worker enters before it runs a job."""
    if not HAS_DATA_TAGS:
        yield
        return
    if HAS_UNIFIED_RESULTS:
        context = _tasks.TaskContext.create(task=task, task_vars=task_vars, host_name=host.name)
    else:
        context = _tasks.TaskContext(task)
    try:
        with context:
            yield
    finally:
        if tracker := getattr(context, "_new_secrets", None):
            tracker.unregister()


def logs_reads_of_variables() -> bool:
    """Then `get_vars` gives a mapping that is no dict."""
    return bool(constants.DEFAULT_DEBUG) and hasattr(manager, "VarsWithSources")


def warning_context() -> Any:
    """What is collecting warnings for a result, or None."""
    return targets.owner_of(WARNING_CONTEXT + ".current").current(optional=True) if HAS_DATA_TAGS else None


def warn_again(summary: Any) -> None:
    """Give a warning that a release with data tags has put together before."""
    context = warning_context()
    (context.capture if context else display.Display()._warning)(summary)


def track_secrets() -> Any:
    """An object whose `flush` gives the secrets registered since the last, or None."""
    masker = getattr(_secrets, "_secret_masker", None)
    return masker and masker.track_new_secrets()


def register_secrets(secrets: list[str]) -> None:
    _secrets._secret_masker.register_secret_texts(secrets)


def envelope_of(secrets: frozenset[str]) -> Any:
    """A message that holds nothing else."""
    from ansible.executor.task_queue_manager import _Envelope

    return _Envelope(secrets=secrets, message=None)


def mask(text: str) -> str:
    masker = getattr(_secrets, "_secret_masker", None)
    return str(masker.mask_string(text)) if masker else text


def template(value: Any, loader: Any, variables: dict[str, Any]) -> Any:
    from ansible.template import Templar

    return Templar(loader=loader, variables=variables).template(value)


def is_template_source(text: str) -> bool:
    """Whether Ansible would render it. It never renders what came from a target or a lookup."""
    if not HAS_DATA_TAGS:
        return not hasattr(text, "__UNSAFE__")
    from ansible.template import is_trusted_as_template

    return bool(is_trusted_as_template(text))


def run_samples(loader: Any) -> None:
    """Have upstream do its work on first use: compile Jinja's lexer, and read the type hints of a result."""
    if HAS_UNIFIED_RESULTS:
        _tasks.UnifiedTaskResult.from_module_result_dict({}).as_result_dict()
        _tasks.UnifiedTaskResult.from_action_result_dict({}).as_result_dict(for_round_trip=True)
    text = "{{ sample }} {% if sample > 0 %}{{ 'text' }}{% endif %}"
    if HAS_DATA_TAGS:
        from ansible.template import trust_as_template

        text = trust_as_template(text)
    template(text, loader, {"sample": 1})


def compile_mode() -> object:
    """What affects how a template compiles, beyond its environment."""
    if not HAS_DATA_TAGS:
        return None
    context = _jinja._TemplateCompileContext.current(optional=True)
    return context and context.escape_backslashes, _jinja._TemplateConfig.allow_embedded_templates


def read_facts(cache: Any, host_name: str) -> dict[str, Any] | None:
    """The fact cache is a mapping in some releases and the bare plugin in others."""
    try:
        facts: dict[str, Any] | None = cache.get(host_name)
    except KeyError:
        return None
    return facts


def facts_in_memory(cache: Any) -> dict[str, Any]:
    """Those for which the cache plugin reads no file and no server, by `key_of_facts`."""
    memory = getattr(cache_plugin(cache), "_cache", None)
    return memory if isinstance(memory, dict) else {}


def key_of_facts(cache: Any, host_name: str) -> str:
    key: str = cache._get_key(host_name) if hasattr(cache, "__wrapped__") else host_name
    return key


def has_read_facts(cache: Any, host_name: str) -> bool:
    return key_of_facts(cache, host_name) in facts_in_memory(cache)


def is_in_memory(cache: Any) -> bool:
    return str(cache_plugin(cache).ansible_name) == "ansible.builtin.memory"


def cache_plugin(cache: Any) -> Any:
    return getattr(cache, "_plugin", None) or getattr(cache, "__wrapped__", cache)


def send_failure(queue: Any, host: Any, task: Any, task_vars: dict[str, Any], message: str) -> None:
    """Send `message` as the job's result, as a worker would have."""
    if not HAS_DATA_TAGS:
        from ansible.utils.unsafe_proxy import wrap_var

        result = {"failed": True, "changed": False, "msg": wrap_var(message), "_ansible_no_log": False}
        queue.send_task_result(host.name, task._uuid, result, task_fields=task.dump_attrs())
        return

    from ansible.errors import AnsibleError

    error = AnsibleError(message)
    if HAS_UNIFIED_RESULTS:
        with task_context(task, dict(task_vars), host):
            unified = _tasks.UnifiedTaskResult.create_from_action_exception(error)
            unified.finalize_registered_values()
            queue.send_task_result(host, task, unified)
    else:
        from ansible._internal._errors._error_utils import result_dict_from_exception
        from ansible.executor.task_result import _RawTaskResult

        result = {"changed": False, **result_dict_from_exception(error)}
        queue.send_task_result(_RawTaskResult(host=host, task=task, return_data=result, task_fields=task.dump_attrs()))

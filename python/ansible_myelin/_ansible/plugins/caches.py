"""What Python, Ansible and their libraries change in the course of any job, and which no later job can notice."""

import logging
import sys
import time
import weakref
from types import FunctionType, ModuleType
from typing import Any


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Python and Ansible's loader set these on anything.
EVERYWHERE = _names(
    "__slotnames__ __warningregistry__ __spec__ __loader__ __builtins__ __annotations__ __annotations_cache__ "
    "_original_path _load_name _redirected_names ansible_aliases ansible_name _collection_meta _value2member_map_"
)

# Attributes of modules.
OF_MODULES = {
    "ansible._internal._templating._lazy_containers": _names("_KNOWN_TYPES"),
    "ansible.executor.process.worker": _names("current_worker"),
    "ansible.plugins": _names("MODULE_CACHE PATH_CACHE PLUGIN_PATH_CACHE"),
    "ansible.plugins.connection.ssh": _names("SSHPASS_AVAILABLE"),
    "ansible.plugins.loader": _names("MODULE_CACHE PATH_CACHE PLUGIN_PATH_CACHE _PLUGIN_FILTERS"),
    "ansible.plugins.vars.host_group_vars": _names("CANONICAL_PATHS FOUND NAK"),
    "ansible.utils.vars": _names("cur_id"),
    "ansible_mitogen.logging": _names("_process_name _process_pid"),
    "ansible_mitogen.planner": _names("_planner_by_path"),
    "jinja2.lexer": _names("_lexer_cache"),
    "importlib._bootstrap": _names("_module_locks _blocking_on"),
    "_strptime": _names("_TimeRE_cache _regex_cache"),
    "ast": _names("_Unparser"),
    "encodings": _names("_cache"),
    "linecache": _names("cache"),
    "logging": _names("_handlerList"),
    "posix": _names("environ"),
    "random": _names("_sha512"),
    "re": _names("_cache _cache2"),
    "sys": _names("path_importer_cache stdout stderr"),
    "sysconfig": _names("_CONFIG_VARS _CONFIG_VARS_INITIALIZED"),
    "tempfile": _names("_name_sequence"),
    "typing": _names("_cleanups _caches _overload_registry"),
    "zipimport": _names("_zip_directory_cache"),
}

# Attributes of classes and of their instances, by the class's top package and name.
OF_CLASSES = {
    "ansible.AnsibleEnvironment": _names("_lexer_cache"),
    "ansible.AnsibleJSONDecoder": _names("_vaults"),
    "ansible.ConfigManager": _names("_plugins"),
    "ansible.Display": _names("_warns _deprecations _errors"),
    "ansible.EncryptedString": _names("_plaintext"),
    "ansible.Group": _names("_hosts _hosts_cache"),
    "ansible.InventoryData": _names("_groups_dict_cache localhost"),
    "ansible.InventoryManager": _names("_hosts_patterns_cache _pattern_cache _restriction"),
    "ansible.Jinja2Loader": _names("_cached_non_collection_wrappers"),
    "ansible.PluginLoader": _names(
        "_paths package_path _searched_paths _plugin_path_cache _module_cache _plugin_instance_cache"
    ),
    "ansible._AnsibleCollectionLoader": _names("_redirected_package_map"),
    "jmespath.Parser": _names("_CACHE"),
    "logging.Logger": _names("_cache parent"),
    "logging.PlaceHolder": _names("loggerMap"),
    # Another thread of the controller begins and ends its waits at any moment.
    "threading.Condition": _names("_waiters"),
}
# A job's entries in these end with it.
OF_THE_LOADER = _names("_FILE_CACHE _tempfiles")
# Classes of which nothing is watched here. The environment has a check of its own.
WHOLE = _names(
    "os._Environ ansible.SecretMasker ansible.NewSecretTracker "
    # What drives a run in the controller, and no job reads.
    "ansible.TaskQueueManager ansible.StrategyBase ansible.CallbackBase"
)


def name_of(kind: type) -> str:
    return f"{str(kind.__module__).partition('.')[0]}.{kind.__name__}"


def _is_idle(logger: Any) -> bool:
    return isinstance(logger, logging.PlaceHolder) or (
        not logger.level and all(isinstance(handler, logging.NullHandler) for handler in logger.handlers)
    )


def _is_submodule(package: dict[Any, Any], name: Any, value: Any) -> bool:
    return type(value) is ModuleType and sys.modules.get(f"{package.get('__name__')}.{name}") is value


def _is_dispatch(key: Any, value: Any) -> bool:
    """An answer in the cache of `functools.singledispatch`."""
    return type(key) is weakref.ref and isinstance(key(), type) and type(value) is FunctionType


def is_harmless(thing: Any, lost: list[Any], gained: list[Any]) -> bool:
    """The traces of an import, or of a look at a function."""
    if type(thing) is FunctionType:
        # Its `__dict__` and its annotations are made when they are first asked for.
        annotations = [each for each in gained if each is thing.__annotations__]
        return len(lost) <= len(annotations) and all(each is thing.__annotations__ or each == {} for each in gained)
    if type(thing) is not dict or not gained:
        return False
    if thing is vars(time):
        # `strptime` sets the time zone again.
        return lost == gained
    pairs = zip(gained[::2], gained[1::2], strict=True)
    if thing is logging.root.manager.loggerDict:
        return all(_is_idle(logger) for _, logger in pairs)
    return not lost and all(_is_submodule(thing, *pair) or _is_dispatch(*pair) for pair in pairs)

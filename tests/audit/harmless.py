"""The changes that no later job can notice, each with its reason. Any other is a finding."""

import enum
import functools
import re
import types
from typing import Any

from . import graph, pictures
from .graph import Change, Graph


class _May(enum.Enum):
    # Be set if it was not, and gain items. What it holds is watched from then on.
    FILL = enum.auto()
    # Have values replaced by equal ones.
    RENEW = enum.auto()
    CHANGE = enum.auto()
    # What it holds is not walked either.
    HOLD_ANYTHING = enum.auto()


# Each name is a module's or a class's, and then an attribute's.
_RULES: list[tuple[_May, str, str]] = [
    (
        _May.CHANGE,
        r"PluginLoader\.(_paths|package_path|_searched_paths|_plugin_path_cache|_module_cache)"
        r"|Jinja2Loader\._cached_non_collection_wrappers|plugins(\.loader)?\.(MODULE|PATH|PLUGIN_PATH)_CACHE"
        r"|connection\.ssh\.SSHPASS_AVAILABLE|planner\._planner_by_path",
        "A look-up on disk, which `lookups` makes again before each job",
    ),
    (
        _May.FILL,
        r"ConfigManager\._plugins|_AnsibleCollectionLoader\._redirected_package_map",
        "Read from the text of a module, which `lookups` checks",
    ),
    (
        _May.FILL,
        r"_lazy_containers\._KNOWN_TYPES",
        "Classes that a module registers as it is imported. No value can be of such a class before that",
    ),
    (_May.FILL, r"loader\._PLUGIN_FILTERS", "A defaultdict, to which a read adds an empty set"),
    (
        _May.HOLD_ANYTHING,
        r"__slotnames__|_lexer_cache|get_spontaneous_environment|six\.moves[\w.]*|_?Moved\w+\.\w+"
        r"|_fattributes|_known_template_types|UnifiedTaskResult\._?get_\w+_mapping|_gen_key_initctr"
        r"|get_all_plugin_loaders|get_plugin_loader_namespace|_get_builtin_routing_metadata|\w*__plugin_info"
        r"|_get_wrapped_key_prefix|(BaseFileCacheModule|PluginInterposer)\._(files|sanitized)"
        r"|_get_ini_config_value|_plugin_should_run|_string_encoding_check_enabled",
        "The answers of a function that reads only its arguments, Ansible's own code and the parsed configuration",
    ),
    (
        _May.CHANGE,
        r"Group\._hosts(_cache)?|InventoryData\._groups_dict_cache|InventoryManager\._(hosts_patterns|pattern)_cache",
        "Worked out from the inventory, which is compared before each job, and dropped at each edit",
    ),
    (
        _May.CHANGE,
        r"_original_path|_load_name|_redirected_names|ansible_aliases|ansible_name",
        "The loader sets these on a plugin before each use",
    ),
    (_May.HOLD_ANYTHING, r"worker\.current_worker", "Each job sets it before anything reads it"),
    (_May.CHANGE, r"ansible_mitogen\.logging\._process_(name|pid)", "The prefix of Mitogen's own log"),
    (_May.FILL, r"EncryptedString\._plaintext", "The same text decrypts in the same way with the same passwords"),
    (_May.RENEW, r"_plugin_instance_cache|AnsibleJSONDecoder\._vaults", "Each load of a plugin or a file writes it"),
    (_May.FILL, r"AnsibleSingletonTagBase\._instance", "A tag that has no state, made at its first use"),
    (
        _May.CHANGE,
        r"__warningregistry__",
        "Python drops its entries once the filters have changed, as they do after a job",
    ),
    (_May.FILL, r"_collection_meta", "Read from a collection's folder, and set as its package is imported"),
    (_May.CHANGE, r"__spec__", "Importing a package through `ansible.builtin` describes the same package again"),
    (_May.CHANGE, r"utils\.vars\.cur_id", "A counter for identifiers, which need only differ"),
    (
        _May.HOLD_ANYTHING,
        r"(SecretMasker|NewSecretTracker)\.\w+",
        "It only learns secrets, which the controller passes to every later job",
    ),
]
_PATTERNS = [(may, re.compile(rf"(?:^|\.)(?:{names})$")) for may, names, _ in _RULES]


@functools.cache
def _allowed(names: tuple[str, ...], attribute: str) -> _May | None:
    return next((may for may, rule in _PATTERNS for name in names if rule.search(f"{name}.{attribute}")), None)


@functools.cache
def _ancestry(kind: type) -> tuple[str, ...]:
    return tuple(base.__name__ for base in kind.__mro__[:-1])


def _rule_for(owner: Any, attribute: Any) -> _May | None:
    kind: Any = type(owner)
    if issubclass(kind, types.ModuleType):
        return _allowed((owner.__name__,), str(attribute))
    return _allowed(_ancestry(owner if issubclass(kind, type) else kind), str(attribute))


def _is_harmless(change: Change) -> bool:
    owner = change.node.owner
    if isinstance(change.new, types.ModuleType) and isinstance(owner, types.ModuleType) and "__path__" in vars(owner):
        # Importing a module names it in its package.
        return change.new.__name__.rpartition(".")[2] == change.attribute
    for owner, attribute, depth in change.holders():
        if graph.is_myelins(type(owner)):
            # Its own attributes and tables. What the tables hold is Ansible's data.
            return depth <= 1
        may = _rule_for(owner, attribute)
        if may is _May.RENEW:
            camera = pictures.Camera()
            return bool(change.replaced) and all(camera(old) == camera(new) for old, new in change.replaced)
        return may is not None and (may is not _May.FILL or change.only_adds)
    return False


def is_in_replica(change: Change) -> bool:
    """Whether it is a change to what a worker holds for the controller, and so may be the controller's."""
    return any(graph.is_myelins(type(owner)) for owner, _, _ in change.holders())


def harmful(changes: list[Change]) -> list[Change]:
    changes = [change for change in changes if not _is_harmless(change)]
    return [change for change in everything.still_reachable(changes) if not _is_harmless(change)]


# The controller's, until a worker inherits it.
everything = Graph(lambda owner, attribute: _rule_for(owner, attribute) is _May.HOLD_ANYTHING)

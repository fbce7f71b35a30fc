"""Work that Ansible repeats for every job, done once.

Each module is one optimisation, which can be turned off or deleted on its own, and says what makes its cache stale.
"""

from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._ansible.speed.callers import Callers
from ansible_myelin._ansible.speed.collection_code import CollectionCode
from ansible_myelin._ansible.speed.containers import Containers
from ansible_myelin._ansible.speed.deferral import Deferral
from ansible_myelin._ansible.speed.facts import Facts
from ansible_myelin._ansible.speed.fields import Fields
from ansible_myelin._ansible.speed.group_vars import GroupVars
from ansible_myelin._ansible.speed.host_lists import HostLists
from ansible_myelin._ansible.speed.host_variables import HostVariables
from ansible_myelin._ansible.speed.includes import Includes
from ansible_myelin._ansible.speed.inventory_edits import InventoryEdits
from ansible_myelin._ansible.speed.layers import Layers
from ansible_myelin._ansible.speed.module_imports import ModuleImports
from ansible_myelin._ansible.speed.options import Options
from ansible_myelin._ansible.speed.plugin_lookup import PluginLookup
from ansible_myelin._ansible.speed.preload import Preload
from ansible_myelin._ansible.speed.tags import Tags
from ansible_myelin._ansible.speed.templates import Templates
from ansible_myelin._ansible.speed.values import Values
from ansible_myelin._ansible.speed.vars_files import VarsFiles
from ansible_myelin._ansible.speed.vault import Vault

OPTIMISATIONS: tuple[type[Optimisation], ...] = (
    Fields,
    Containers,
    Templates,
    HostVariables,
    Values,
    Callers,
    PluginLookup,
    Options,
    Facts,
    Tags,
    Layers,
    GroupVars,
    CollectionCode,
    HostLists,
    Includes,
    InventoryEdits,
    ModuleImports,
    VarsFiles,
    Vault,
    Preload,
    Deferral,
)

"""The topics of the journal's entries, each with what follows it in an entry."""

import sys
from typing import Any

# A playbook object's number, its class, and the place of its state.
OBJECT = "object"
# VariableManager's three stores. A host's name, the names that were set, and their place.
FACTS = "_fact_cache"
SET_FACTS = "_nonpersistent_fact_cache"
INCLUDED_VARS = "_vars_cache"
# Upstream's three caches of files. A key, and its value's place if it has one.
PARSED_FILES = "_FILE_CACHE"
FOUND = "FOUND"
MISSING = "NAK"
# The name of the inventory's method, and the place of its arguments.
INVENTORY = "inventory"
# The name under which the implicit localhost was made.
LOCALHOST = "localhost"
# The place of the hosts that a new batch is restricted to.
RESTRICTION = "restriction"
# A list of the secrets that the controller has newly registered.
SECRETS = "secrets"


def holders_of_file_caches(loader: Any) -> dict[str, Any]:
    """The object that holds each cache, by the cache's name."""
    holders = {PARSED_FILES: loader}
    if (plugin := sys.modules.get("ansible.plugins.vars.host_group_vars")) and hasattr(plugin, MISSING):
        holders.update({FOUND: plugin, MISSING: plugin})
    return holders

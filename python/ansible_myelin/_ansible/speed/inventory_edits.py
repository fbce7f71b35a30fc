"""Keeping the inventory's rules after `group_by` or `add_host`, with no walk up from every group. It caches nothing."""

from typing import Any

from ansible import constants

from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._patching import Function, around


def _is_settled(host: Any, ungrouped: Any) -> bool:
    """Whether it is in `ungrouped` exactly if it has no group but that and `all`."""
    groups = host.groups
    if host.implicit or not groups:
        return False
    if ungrouped in groups:
        return all(group.name in ("all", "ungrouped") for group in groups)
    return len(groups) > 1


class InventoryEdits(Optimisation):
    name = "inventory_edits"
    relies_on = (
        "ansible.inventory.data:InventoryData.reconcile_inventory",
        "ansible.inventory.group:Group.get_ancestors",
        "ansible.inventory.host:Host.get_groups",
    )

    @around("ansible.inventory.data:InventoryData.reconcile_inventory", "An edit does not walk the whole inventory")
    def reconcile_what_is_new(self, reconcile: Function, data: Any) -> None:
        ungrouped = data.groups["ungrouped"]
        for name in [group.name for group in data.groups.values() if not group.parent_groups]:
            if name != "all":
                data.add_child("all", name)
        if (
            constants.DEFAULT_DEBUG
            or not all(_is_settled(host, ungrouped) for host in data.hosts.values())
            or not {group.name for group in data.groups.values()}.isdisjoint(host.name for host in data.hosts.values())
        ):
            reconcile(data)
        else:
            self.hits += 1
            data.current_source, data._groups_dict_cache = None, {}

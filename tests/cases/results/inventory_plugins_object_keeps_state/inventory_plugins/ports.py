from ansible.plugins.inventory import BaseInventoryPlugin

TAKEN = []


class Ports:
    def take(self):
        TAKEN.append(8000 + len(TAKEN))
        return TAKEN[-1]


class InventoryModule(BaseInventoryPlugin):
    NAME = "ports"

    def parse(self, inventory, loader, path, cache=True):
        inventory.add_host("h1")
        inventory.set_variable("h1", "ansible_connection", "local")
        inventory.set_variable("h1", "ports", Ports())

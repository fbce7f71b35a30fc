parity: "even {{ inventory_hostname }}"

- hosts: all
  gather_facts: false
  tasks:
    - set_fact: {in_store: []}
    - name: in_inventory
      assert: {that: "hostvars.h1.in_inventory is defined == (number >= 3)"}
    - name: from_file
      assert: {that: "('changed' in hostvars.h1.from_file) == (number >= 3)"}
    - name: in_store
      assert: {that: "('changed' in hostvars.h1.in_store) == (number >= 3)"}

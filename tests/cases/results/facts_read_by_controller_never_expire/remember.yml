- hosts: all
  gather_facts: false
  tasks:
    - set_fact: {rack: "rack of {{ inventory_hostname }}", cacheable: true}

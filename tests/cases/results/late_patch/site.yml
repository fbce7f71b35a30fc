- hosts: all
  gather_facts: false
  tasks:
    - debug: {}
    - {name: Patch now, debug: {}}
    - assert: {that: "lookup('file', scratch ~ '/log').split() | length >= 3"}

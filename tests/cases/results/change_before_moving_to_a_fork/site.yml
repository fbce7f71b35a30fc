- hosts: all
  gather_facts: false
  vars: {ports: [22]}
  tasks:
    - debug: {msg: "{{ number | bool }}"}
    - set_fact:
        first: "{{ vars.ports.append(80) }}"
        second: "{{ 1 | mine }}"
    - assert: {that: "ports == [22]"}

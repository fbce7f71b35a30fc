- hosts: all:!maintenance
  gather_facts: false
  tasks:
    - command: "true"
      delegate_to: localhost
      register: first
    - command: "true"
      delegate_to: localhost
      register: second
    - assert:
        that: [first.warnings is not defined, second.warnings is not defined]
        fail_msg: "{{ first.warnings | default([]) }} {{ second.warnings | default([]) }}"

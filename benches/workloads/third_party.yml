# A role from DebOps, as published. Check mode only: the targets are this machine.
- name: Set up
  hosts: all
  gather_facts: true
  check_mode: true
  tags: setup
  tasks:
    - assert: {that: ansible_check_mode, quiet: true, fail_msg: Run this playbook with --check.}

- name: Measure
  hosts: all
  gather_facts: false
  check_mode: true
  roles:
    - debops.debops.system_groups

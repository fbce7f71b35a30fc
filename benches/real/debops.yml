# Roles from DebOps' common.yml, in its order: those that need neither a network nor an init system.
- import_playbook: debops.debops.service.core

- name: Common configuration for all hosts
  collections: [debops.debops]
  hosts: debops_all_hosts
  become: true
  roles:
    - environment
    - machine
    - sudo
    - nsswitch
    - system_groups
    - sysctl

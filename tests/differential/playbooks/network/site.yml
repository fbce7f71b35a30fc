# A shell variable lasts exactly as long as its connection.
- hosts: all
  gather_facts: false
  vars:
    ansible_connection: ansible.netcommon.network_cli
    ansible_network_os: shell
    ansible_network_cli_ssh_type: libssh
  tasks:
    - {name: "Set [any lane]", ansible.netcommon.cli_command: {command: "KEPT={{ number }}"}}
    - {name: "Read [any lane]", ansible.netcommon.cli_command: {command: "echo ${KEPT-lost}"}}
    - meta: reset_connection
    - {name: "Read again [any lane]", ansible.netcommon.cli_command: {command: "echo ${KEPT-lost}"}}

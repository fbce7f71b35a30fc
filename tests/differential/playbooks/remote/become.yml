- hosts: all
  gather_facts: false
  tasks:
    - {name: who, command: id -un, become: "{{ number != 2 }}", become_user: nobody}
    - {name: afterwards, command: id -un}

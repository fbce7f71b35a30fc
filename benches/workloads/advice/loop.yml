# A loop whose items wait.
- hosts: all
  gather_facts: false
  tasks:
    - command: sleep 0.6
      loop: "{{ range(8) | list }}"

# Every host registers a large result, and later tasks read one field of a neighbour's. 24 hosts, 24 forks.
- hosts: all
  gather_facts: false
  tasks:
    - command: seq -f "package-%06g version 1.2.3 for {{ inventory_hostname }}" {{ lines | default(30000) }}
      register: packages
      changed_when: false
    - command: sleep 2
      changed_when: "ansible_play_hosts | map('extract', hostvars, ['packages', 'rc']) | sum > 0"
    - debug: {msg: "{{ packages.stdout_lines[-1] }}"}
    - debug: {msg: unrelated}
    - debug: {msg: "{{ hostvars.h1.packages.rc }}"}
    - debug: {msg: unrelated}

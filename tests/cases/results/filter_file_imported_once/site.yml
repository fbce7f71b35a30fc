- hosts: all
  gather_facts: false
  tasks:
    - debug: {msg: "{{ 1 | mine }}"}
    - assert: {that: ["lookup('file', scratch ~ '/log') == 'imported'", "lookup('env', 'LEFT_BEHIND') == ''"]}

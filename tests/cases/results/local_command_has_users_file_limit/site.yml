- hosts: all
  gather_facts: false
  tasks:
    - assert: {that: "lookup('pipe', 'ulimit -S -n') | int == 100"}

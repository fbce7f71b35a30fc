- hosts: all
  gather_facts: false
  tasks:
    - set_fact: {table: "{{ range(3000) | batch(1) | list }}"}
    - debug: {msg: "{{ vars.table[-1].append(1) }}"}
    - assert: {that: "table[-1] == [2999]"}

- hosts: all
  gather_facts: false
  tasks:
    - assert: {that: "lookup('use_up', 'queue') == 3"}
    - assert: {that: "lookup('use_up', 'buffer') == 3"}
    - assert: {that: "lookup('use_up', 'table') == 3"}
    - assert: {that: "lookup('use_up', 'table') == 3"}

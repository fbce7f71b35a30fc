- hosts: all
  gather_facts: false
  connection: local
  tasks:
    - {debug: {}, register: first}
    - {debug: {}, register: second}
    - assert: {that: "first.msg == second.msg == 'call 1'"}

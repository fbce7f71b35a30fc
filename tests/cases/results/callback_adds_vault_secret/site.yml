- hosts: all
  gather_facts: false
  tasks:
    - debug: {msg: warm}
- name: production
  hosts: all
  gather_facts: false
  tasks:
    - assert: {that: "lookup('file', 'secret.txt') == 'hello'"}

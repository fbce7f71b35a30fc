# A variable whose lookup runs at each use.
- hosts: all
  gather_facts: false
  vars:
    token: "{{ lookup('pipe', 'sleep 0.5; echo token') }}"
  tasks:
    - set_fact: {token: "{{ token }}"}
      when: followed is defined
    - &task {debug: {msg: "{{ token }}"}}
    - *task
    - *task
    - *task
    - *task

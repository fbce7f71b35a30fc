- hosts: all
  gather_facts: false
  tasks:
    - set_fact: {a: "{{ ports.take() }}"}
    - set_fact: {b: "{{ ports.take() }}"}
    - assert: {that: "a == b", fail_msg: "{{ a }} then {{ b }}"}

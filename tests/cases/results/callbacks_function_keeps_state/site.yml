- hosts: all
  gather_facts: false
  tasks:
    - set_fact: {a: "{{ next_number() }}"}
    - set_fact: {b: "{{ next_number() }}"}
    - assert: {that: "a == b", fail_msg: "{{ a }} then {{ b }}"}

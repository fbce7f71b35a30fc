- hosts: all
  gather_facts: false
  tasks:
    - {name: first, debug: {msg: "{{ task_name }}"}}
    - {name: second, assert: {that: "task_name == 'second'", fail_msg: "{{ task_name }}"}}

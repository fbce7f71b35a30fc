- hosts: all
  gather_facts: false
  tasks:
    - include_tasks: included.yml
    - assert: {that: "outcome.warnings is not defined", fail_msg: "{{ outcome.warnings | default('') }}"}

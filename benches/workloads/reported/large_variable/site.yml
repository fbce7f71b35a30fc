# Cheap tasks beside a table that they do not read, which the benchmark passes as extra variables.
- hosts: all
  gather_facts: false
  tasks:
    - include_tasks: cheap.yml
      loop: "{{ range(10) | list }}"

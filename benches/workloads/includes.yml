# One include, looped over very many items.
- hosts: all
  gather_facts: false
  tasks:
    - {include_tasks: tasks/nothing.yml, loop: "{{ range(3000) | list }}"}

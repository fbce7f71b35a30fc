# Cheap tasks that each use the project's own filter.
- hosts: all
  gather_facts: false
  tasks:
    - &task {debug: {msg: "{{ inventory_hostname | shout }}"}}
    - *task
    - *task
    - *task

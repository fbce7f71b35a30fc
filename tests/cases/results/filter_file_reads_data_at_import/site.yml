- hosts: all
  gather_facts: false
  tasks:
    # Each is asked right after a job that has loaded it, since a plugin that is found out may cost the worker.
    - {include_tasks: change.yml, loop: [from_table, from_instance, from_helper, my.own.from_instance, in_table]}

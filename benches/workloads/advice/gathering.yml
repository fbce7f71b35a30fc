# Three plays that each gather facts, and read one.
- &play
  hosts: all
  tasks: [debug: {var: ansible_facts.hostname}]
- *play
- *play

# Facts that nothing reads.
- &play
  hosts: all
  gather_facts: "{{ followed is undefined }}"
  tasks: [ping: {}]
- *play

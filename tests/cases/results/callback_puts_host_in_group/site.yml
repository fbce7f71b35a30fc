- hosts: all
  gather_facts: false
  tasks:
    - {name: first, debug: {msg: the workers start here}}
    - {name: second, debug: {msg: and go on}}
    - assert: {that: ["'done' in group_names", "stage == 'done'"]}

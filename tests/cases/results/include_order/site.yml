- hosts: all
  gather_facts: false
  tasks:
    - include_tasks: note.yml
      loop: ["{{ number }}"]
    - assert: {that: "lookup('file', scratch ~ '/order').split() == ['1', '2', '3', '4']"}

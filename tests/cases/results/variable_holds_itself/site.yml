- hosts: all
  gather_facts: false
  vars_files: [tree.yml]
  tasks:
    - {debug: {msg: never}, when: false, changed_when: "tree is defined"}

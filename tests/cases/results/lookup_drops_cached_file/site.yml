- hosts: all
  gather_facts: false
  tasks:
    - assert: {that: "lookup('fresh', playbook_dir ~ '/data.yml').a == 1"}

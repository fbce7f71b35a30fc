- hosts: all
  gather_facts: false
  tasks:
    - assert: {that: ["(playbook_dir ~ '/cache/h3') is exists", "(playbook_dir ~ '/cache/s1_h3') is exists"]}
      run_once: true

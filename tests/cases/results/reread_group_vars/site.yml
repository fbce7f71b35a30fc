- hosts: all
  gather_facts: false
  vars_files: [group_vars/all.yml]
  tasks:
    - copy: {dest: "{{ playbook_dir }}/group_vars/all.yml", content: "release: new\n"}
      run_once: true
    - assert: {that: "release == 'new'"}
- hosts: all
  gather_facts: false
  tasks:
    - assert: {that: "release == 'new'", fail_msg: "{{ release }}"}

- hosts: all
  gather_facts: false
  vars: {settings: {name: web}}
  vars_files: [site_vars.yml]
  tasks:
    - assert: {that: "settings | list == ['name', 'port']", fail_msg: "{{ settings | list }}"}

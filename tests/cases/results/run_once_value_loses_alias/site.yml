- hosts: all
  gather_facts: false
  tasks:
    - include_vars: dates.yml
      run_once: true
    - set_fact: {text: "x{{ groups.all | map('extract', hostvars, 'expires') | list | to_yaml }}"}
    - assert: {that: "'*id001' in text", fail_msg: "{{ text }}"}

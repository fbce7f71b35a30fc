- hosts: all
  gather_facts: false
  vars:
    data: [1, 2]
  tasks:
    - debug: {msg: "{{ lookup('acme.tools.own') }}"}
    - set_fact: {text: "x{{ data | to_json }}"}
    - assert: {that: "text == 'x[1, 2]'", fail_msg: "{{ text }}"}

- hosts: all
  gather_facts: false
  vars:
    secret: "{{ lookup('file', '/dev/fd/9') }}"
    label: "{{ inventory_hostname | shout }}"
  tasks:
    - set_fact:
        line: "{{ secret }}:{{ label }}"
    - assert: {that: "line == 'token:H1'", fail_msg: "got {{ line }}"}

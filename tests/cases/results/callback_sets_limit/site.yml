- hosts: all
  gather_facts: false
  tasks:
    - set_fact: {before: "{{ lookup('pipe', 'nice') }}"}
- name: gentle
  hosts: all
  gather_facts: false
  tasks:
    - set_fact: {after: "{{ lookup('pipe', 'nice') }}", size: "{{ lookup('pipe', 'ulimit -f') }}"}
    - assert:
        that: ["size != 'unlimited'", "after | int == [before | int + 1, 19] | min"]
        fail_msg: "nice {{ before }} then {{ after }}, file size {{ size }}"

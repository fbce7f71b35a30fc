- hosts: all
  gather_facts: false
  vars:
    text: "{{ inventory_hostname }}.@SITE@"
  tasks:
    - set_fact: {first: "{{ text }}"}
    - set_fact: {second: "{{ lookup('own') }} {{ lookup('vars', 'text') }}"}
    - assert: {that: "second == 'own h1.paris'", fail_msg: "{{ second }}"}

- hosts: all
  gather_facts: false
  vars:
    # Long enough for h1's result to come first.
    slow: "{% for a in range(400) %}{% for b in range(400) %}{% set _ = b | string %}{% endfor %}{% endfor %}"
    through_plugin: "{{ slow }}{{ lookup('own') }}"
    plain: plain
  tasks:
    - debug: {msg: "{{ 1 | default(2) }}"}
    - set_fact:
        mark: "{{ lookup('vars', 'through_plugin' if inventory_hostname == 'h2' else 'plain') }}"
        saw: "{{ hostvars.h1.mark | default('nothing') }}"
    - assert: {that: "saw == 'nothing'", fail_msg: "saw {{ saw }}"}

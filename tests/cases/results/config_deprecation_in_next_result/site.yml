- hosts: all
  gather_facts: false
  vars:
    text: "{{ lookup('template', 'a.j2') }}"
  tasks:
    - {debug: {msg: before}, register: before}
    - debug: {var: text}
    - {debug: {msg: after}, register: after}
    - assert: {that: "after.deprecations | default([]) == before.deprecations | default([])"}

- hosts: h1
  gather_facts: false
  strategy: "{{ chosen | default('linear') }}"
  tasks:
    - name: short
      raw: "{{ line | default('true') }}"

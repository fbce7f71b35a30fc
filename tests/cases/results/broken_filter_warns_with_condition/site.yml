- hosts: all
  gather_facts: false
  tasks:
    - {debug: {msg: "{{ number | int }}"}, changed_when: "number | int > 5", register: first}
    - assert: {that: "'cannot load' in first.warnings[0]"}

- hosts: all
  gather_facts: false
  tasks:
    - {debug: {msg: "{{ number | int }}"}, register: first}
    - {debug: {msg: "{{ number | int }}"}, register: second}
    - assert: {that: ["'cannot load' in first.warnings[0]", first.warnings == second.warnings]}

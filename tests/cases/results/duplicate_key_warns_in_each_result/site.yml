- hosts: h1:h2
  gather_facts: false
  tasks:
    - {debug: {msg: "{{ hostvars.h3.twice }}"}, register: shown}
    - assert: {that: "'duplicate' in shown.warnings[0]"}

- hosts: all
  gather_facts: false
  tasks:
    - set_fact: {mine: "{{ number }}", cacheable: true}
    - {carry: {}, register: carried}
    - assert: {that: "carried.read | int == 2"}

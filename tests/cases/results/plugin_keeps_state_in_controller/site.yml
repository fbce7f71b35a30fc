- hosts: all
  gather_facts: false
  tasks:
    - {name: "{{ 1 | note }}", debug: {}}
    - assert: {that: number | noted == 1}
    - {name: "{{ 2 | note }}", debug: {}}
    - assert: {that: number | noted == 2}

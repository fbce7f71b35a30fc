- hosts: all
  gather_facts: false
  tasks:
    - set_fact: {count: "{{ count | default(0) | int + number }}"}
    - {name: count, debug: {msg: "count {{ hostvars.h2.count }}"}}

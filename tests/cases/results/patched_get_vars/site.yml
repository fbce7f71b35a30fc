- hosts: all
  gather_facts: false
  tasks:
    - {name: one, debug: {msg: one}}
    - {name: two, debug: {msg: two}}
    - {name: three, assert: {that: "last_task in ['two', 'three']", fail_msg: "{{ last_task }}"}}

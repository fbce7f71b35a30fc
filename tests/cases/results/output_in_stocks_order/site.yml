- hosts: all
  gather_facts: false
  tasks:
    - debug: {msg: first}
    - debug: {msg: "{{ lookup('file', item, errors='warn') }}"}
      loop: [missing, absent]
    - command: "true"
    - debug: {msg: "{{ lookup('file', 'gone', errors='warn') }}"}

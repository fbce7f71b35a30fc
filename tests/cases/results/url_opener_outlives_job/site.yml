- hosts: all
  gather_facts: false
  vars:
    address: "{{ lookup('env', 'ADDRESS') }}"
  tasks:
    - debug: {msg: "{{ lookup('url', address, username='user', password='word') }}"}
    - assert: {that: "query('status', address) == [401]"}

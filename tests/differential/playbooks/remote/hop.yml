- hosts: h2:h3
  gather_facts: false
  vars: {mitogen_via: h1}
  tasks:
    - command: echo {{ number }}
    - meta: reset_connection
    - ping:

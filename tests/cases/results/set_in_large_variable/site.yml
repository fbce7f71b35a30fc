- hosts: all
  gather_facts: false
  tasks:
    - debug: {msg: "{{ big.rows[-1].add('b') is none }}"}
    - assert: {that: "big.rows[-1] | length == 1"}

- hosts: all
  gather_facts: false
  tasks:
    - {name: lookup, debug: {msg: "{{ lookup('echo', number) }}"}}
    - {name: filter, debug: {msg: "{{ number | acme.tools.double }}"}}
    - {name: action, acme.tools.greet: {}}
    - {name: built in, debug: {var: number}}

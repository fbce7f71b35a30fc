- hosts: all
  gather_facts: false
  tasks:
    - assert: {that: "lookup('edition') == 'first'"}
    - raw: echo 'EDITION = "second"' >> {{ playbook_dir }}/lookup_plugins/edition.py
      when: number == 1
    - assert: {that: "lookup('edition') == 'second'"}

- hosts: all
  gather_facts: false
  tasks:
    # Twice, since the first import writes __pycache__ and that replaces the workers.
    - debug: {msg: "{{ number | to_json }}"}
    - debug: {msg: "{{ number | to_json }}"}
    - debug: {msg: "{{ number | to_json }}"}
    - copy: {content: new, dest: "{{ playbook_dir }}/table.txt"}
    - assert: {that: "number | from_table == 'new'"}

- hosts: all
  gather_facts: false
  vars:
    state: "{{ lookup('state') }}"
    file: "{{ scratch }}/{{ inventory_hostname }}"
  tasks:
    - debug: {msg: a worker starts}
    - name: condition
      command: "true"
      failed_when: state != 'condition, True'
    - name: second item
      assert: {that: "item == 1 or state == 'second item, True'"}
      loop: [1, 2]
    - name: included file
      template: {src: outer.j2, dest: "{{ file }}"}
    - assert: {that: "lookup('file', file) == 'included file, True'"}

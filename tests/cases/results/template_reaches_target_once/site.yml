- hosts: all
  gather_facts: false
  vars:
    ansible_shell_executable: "{{ playbook_dir }}/shell"
    ansible_pipelining: true
    name_of_file: plain
  tasks:
    - template: {src: "{{ name_of_file }}.j2", dest: "{{ scratch }}/{{ inventory_hostname }}.plain"}
    - template: {src: included.j2, dest: "{{ scratch }}/{{ inventory_hostname }}.included"}
    - template: {src: own_filter.j2, dest: "{{ scratch }}/{{ inventory_hostname }}.own"}
    - template: {src: own_filter.j2, dest: "{{ scratch }}/{{ inventory_hostname }}.again"}
    - assert:
        that:
          - lookup('file', scratch ~ '/commands').splitlines() | length == 8
          - lookup('file', scratch ~ '/' ~ inventory_hostname ~ '.again') | string == '1'

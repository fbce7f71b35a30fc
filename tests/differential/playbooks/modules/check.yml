- hosts: all
  gather_facts: false
  tasks:
    - template: {src: note.j2, dest: "{{ scratch }}/{{ inventory_hostname }}"}
    - {debug: {msg: "{{ ansible_check_mode }} {{ ansible_diff_mode }}"}}
    - {raw: "echo really {{ number }}", check_mode: "{{ number == 2 }}"}

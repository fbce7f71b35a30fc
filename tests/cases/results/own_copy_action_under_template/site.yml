- hosts: all
  gather_facts: false
  tasks:
    - template: {src: a.j2, dest: "{{ scratch }}/a"}
      register: result
    - assert: {that: "result.siblings == 2", fail_msg: "{{ result.siblings }} siblings"}

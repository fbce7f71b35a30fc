- hosts: all
  gather_subset: ["!all", "!min", python]
  vars: {words: [a, b]}
  tasks:
    - set_fact: {double: "{{ number * 2 }}"}
    - template: {src: t.j2, dest: "{{ scratch }}/{{ inventory_hostname }}"}
      register: written
    - block:
        - debug: {msg: "{{ item | upper }} {{ hostvars.h1.double }} {{ lookup('env', 'HOME') }}"}
          loop: "{{ words }}"
          when: written is changed
    - group_by: {key: "side_{{ number % 2 }}"}
    - include_role: {name: r}
    - command: "true"
      delegate_to: localhost
      run_once: true

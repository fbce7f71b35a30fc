- hosts: all
  gather_facts: false
  vars:
    doubled: "{{ number | int * 2 }}"
  tasks:
    - set_fact:
        kept: "{{ doubled }}"
    - ping:
        data: "{{ item }} {{ kept }}"
      loop: [a, b]
      register: echoes
    - assert:
        that:
          - echoes.results | map(attribute='ping') | list == ['a ' ~ doubled, 'b ' ~ doubled]
          - hostvars.h3.kept | int == 6
          - vars.number == number

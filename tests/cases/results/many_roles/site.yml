- hosts: all
  gather_facts: false
  tasks:
    - include_role: {name: r}
      loop: "{{ range(260) | list }}"

- hosts: all
  gather_facts: false
  tasks:
    - {name: "Before [any lane]", debug: {msg: "{{ supplied }}, {{ hostvars.h2.supplied }}"}}
    - {name: "Change [any lane]", raw: "echo new > {{ playbook_dir }}/supply.txt", run_once: true}
    - {name: "After [any lane]", debug: {msg: "{{ supplied }}, {{ hostvars.h2.supplied }}"}}
    - {name: "Delegated [any lane]", debug: {var: supplied}, delegate_to: h3}

- hosts: all
  gather_facts: false
  tasks:
    - {name: "Not there yet [any lane]", debug: {msg: "{{ lookup('late') }}"}, ignore_errors: true}
    - {include_tasks: round.yml, loop: [first, second]}

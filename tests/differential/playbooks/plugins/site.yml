- hosts: all
  gather_facts: false
  vars: {shared: [0], hidden: "{{ number | meddle }}"}
  tasks:
    - include_tasks: observe.yml
    - {name: "Action [unvetted]", meddle: {}}
    - include_tasks: observe.yml
    - {name: "Lookup [unvetted]", debug: {msg: "{{ lookup('meddle') }}"}}
    - {name: "Filter in a variable [unvetted]", debug: {var: hidden}}
    - {name: "Filter by name [unvetted]", debug: {msg: "{{ [1] | map('meddle') | list }}"}}
    - {name: "Test [unvetted]", debug: {msg: first}, when: number is meddling}
    - {name: "One host only [any lane]", debug: {msg: "{{ hidden if number == 2 else 'spared' }}"}}
    - {name: "Connection [unvetted]", raw: echo through, vars: {ansible_connection: meddle}}
    - include_tasks: observe.yml

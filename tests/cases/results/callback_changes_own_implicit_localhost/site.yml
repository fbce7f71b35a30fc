- hosts: localhost
  gather_facts: false
  tasks:
    - {name: first, debug: {msg: the workers start here}}
    - {name: second, debug: {msg: and go on}}
    - assert: {that: "last_task | default('unset') == 'second'", fail_msg: "{{ last_task | default('unset') }}"}

- hosts: all
  gather_facts: false
  tasks:
    - debug: {msg: the workers start here}
- hosts: all:!maintenance
  gather_facts: false
  tasks:
    - command: "true"
      delegate_to: localhost
      register: outcome
    - assert: {that: "outcome.warnings is not defined", fail_msg: "{{ outcome.warnings | default('') }}"}

- hosts: all
  gather_facts: false
  tasks:
    - {command: printenv WHO, environment: {WHO: "{{ inventory_hostname }}"}}
    - {shell: 'echo "${WHO-unset}"', delegate_to: "h{{ number % 3 + 1 }}", when: number > 1}
    - meta: reset_connection
    - {copy: {src: large.bin, dest: "{{ scratch }}/large"}, when: number == 1}
    - {fetch: {src: "{{ scratch }}/large", dest: "{{ scratch }}/back", flat: true}, when: number == 2}
    - {name: Polled, command: echo polled, async: 30, poll: 1, when: number == 1}
    - {command: echo local, delegate_to: localhost, run_once: true}
    - name: A closed port
      raw: "true"
      vars: {ansible_port: "{{ closed_port | default(0) }}"}
      ignore_unreachable: true
      when: number == 3
    - {raw: "echo {{ number }}", no_log: "{{ number == 2 }}"}

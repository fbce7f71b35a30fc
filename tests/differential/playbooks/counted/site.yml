# Each evaluation of a lookup adds a line to a file.
- hosts: all
  gather_facts: false
  vars:
    log: "{{ scratch }}/calls"
    piped: "{{ lookup('pipe', 'echo variable >> ' ~ log ~ '; echo 1') }}"
    unused: "{{ lookup('pipe', 'echo unused >> ' ~ log) }}"
  tasks:
    - {debug: {msg: "{{ piped }} {{ piped }}"}, when: piped | int == 1}
    - debug: {msg: "{{ lookup('pipe', 'echo constant >> calls') }}"}
    - name: "Name {{ lookup('pipe', 'echo name >> ' ~ log) }} [process]"
      debug: {var: item}
      loop: "{{ query('pipe', 'echo loop >> ' ~ log, 'echo b') }}"
      delegate_to: "{{ lookup('pipe', 'echo delegate >> ' ~ log ~ '; echo h1') }}"
    - debug: {var: number}
      timeout: "{{ lookup('pipe', 'echo timeout >> ' ~ log ~ '; echo 0') }}"
      name: A keyword that decides the lane [any lane]
      vars: {ansible_connection: "{{ lookup('pipe', 'echo connection >> ' ~ log ~ '; echo local') }}"}
    - {name: "A lookup of the user's [unvetted]", debug: {msg: "{{ piped }} {{ lookup('tally', log) }}"}}
    - name: Count
      raw: sort {{ log }} {{ playbook_dir }}/calls | uniq -c
      run_once: true

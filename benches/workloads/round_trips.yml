# Each kind of task ten times, through the relay that counts in `counter`. The counts go to `counter`/counts.json.
- hosts: all
  gather_facts: false
  vars:
    so_far: "{{ lookup('file', counter + '/trips') | length }}"
    ten: "{{ range(10) | list }}"
  tasks:
    - name: Connect, and send each module once
      copy: {content: same, dest: "{{ scratch }}/same"}
      loop: [1, 2, 3]
    - command: "true"
    - set_fact: {start: "{{ so_far }}"}
    - {command: "true", loop: "{{ ten }}"}
    - set_fact: {command: "{{ so_far }}"}
    - {copy: {content: same, dest: "{{ scratch }}/same"}, loop: "{{ ten }}"}
    - set_fact: {unchanged: "{{ so_far }}"}
    - {copy: {content: "{{ item }}", dest: "{{ scratch }}/changed"}, loop: "{{ ten }}"}
    - set_fact: {changed: "{{ so_far }}"}
    - delegate_to: localhost
      copy:
        dest: "{{ counter }}/counts.json"
        content: >-
          {{ {'command': (command | int - start | int) / 10, 'unchanged': (unchanged | int - command | int) / 10,
              'changed': (changed | int - unchanged | int) / 10} | to_json }}

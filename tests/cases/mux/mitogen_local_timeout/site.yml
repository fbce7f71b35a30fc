- hosts: all
  gather_facts: false
  vars:
    wait: until [ -e {{ scratch }}/go ]; do sleep 0.1; done
  tasks:
    - name: Leave a command running
      shell: ({{ wait }}; touch {{ scratch }}/left{{ number }}) >/dev/null 2>&1 &
    - name: Leave an async job running
      shell: "{{ wait }}; touch {{ scratch }}/async{{ number }}"
      async: 120
      poll: 0
    - name: Time out on h1, while h2 waits for that
      shell: "{{ item if number == 1 else 'until [ -e ' ~ scratch ~ '/over ]; do sleep 0.1; done' }}"
      loop:
        - "{{ wait }}; touch {{ scratch }}/late"
        # This one makes an orphan first.
        - ( ({{ wait }}; touch {{ scratch }}/late) & ); {{ wait }}
        - touch {{ scratch }}/over
      timeout: "{{ 4 if number == 1 else 0 }}"
      ignore_errors: true
      register: waited
    - assert:
        that: waited.results | map(attribute='failed', default=false) | list == [number == 1, number == 1, false]
    - shell: touch {{ scratch }}/go; sleep 1; ls {{ scratch }}
      register: files
    - assert:
        that: files.stdout_lines == ['async1', 'async2', 'go', 'left1', 'left2', 'over']

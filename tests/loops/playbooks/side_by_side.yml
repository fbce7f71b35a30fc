- hosts: all
  gather_facts: false
  vars:
    myelin_loop_forks: "{{ 2 + number }}"
  tasks:
    - name: ending out of order
      raw: sleep 0.{{ 4 - item }}; echo {{ item }}; exit {{ (item == 2) | int }}
      check_mode: false
      loop: [0, 1, 2, 3, 4]
      loop_control: {index_var: at, label: "at {{ at }}", extended: true}
      when: item != 3
      changed_when: done.stdout | int is even
      ignore_errors: true
      register: done
      notify: handler
    - debug: {var: done}
    - name: secret
      raw: echo {{ item }}
      with_items: [open, "{{ 'sword' ~ 'fish' }}"]
      no_log: "{{ item != 'open' }}"
    - name: retried
      raw: echo >> {{ scratch }}/{{ number }}{{ item }}; wc -l < {{ scratch }}/{{ number }}{{ item }}
      check_mode: false
      with_sequence: count=3
      register: tried
      until: tried.stdout | int >= item | int
      retries: 1
      delay: 0
      ignore_errors: true
    - name: template
      template: {src: "{{ item }}.j2", dest: "{{ scratch }}/{{ number }}-{{ at }}", mode: "600"}
      loop: [plain, plain]
      loop_control: {index_var: at}
    - name: facts for others
      count: {last: "{{ item }}"}
      loop: [1, 2]
      delegate_to: localhost
      delegate_facts: true
      run_once: true
    - debug: {var: hostvars.localhost.counter}
    - name: the job renders in order
      raw: echo {{ lookup('pipe', 'echo >> ' ~ scratch ~ '/calls' ~ number ~ '; wc -l < ' ~ scratch ~ '/calls' ~ number) }}
      loop: [a, b, c]
    - name: an error in the middle
      raw: echo {{ item.name }}
      loop: [{name: a}, {name: b}, {}, {name: d}]
      ignore_errors: true
    - name: an error in each item's process
      raw: "true"
      check_mode: false
      loop: [1, 2]
      until: nowhere
      delay: 0
      ignore_errors: true
  handlers:
    - name: handler
      debug: {msg: notified}

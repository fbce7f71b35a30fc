- name: Blocks, loops and handlers
  hosts: all
  gather_facts: false
  handlers:
    - {name: first, debug: {msg: "first {{ number }}"}, changed_when: true, notify: second}
    - {name: second, debug: {msg: "second {{ caught | default('nothing') }}"}}
    - {name: listener, debug: {msg: heard}, listen: topic}
  tasks:
    - name: "Outer {{ inventory_hostname }}"
      vars: {depth: outer}
      block:
        - {name: "Fail on {{ inventory_hostname }}", fail: {msg: "{{ depth }} {{ number }}"}, when: number is odd}
        - {debug: {msg: survived}, changed_when: true, notify: topic}
      rescue:
        - set_fact: {caught: "{{ ansible_failed_task.action }} {{ ansible_failed_result.msg }}"}
      always:
        - {debug: {var: ansible_play_hosts}, changed_when: number != 2, notify: first}
    - meta: flush_handlers
    - debug: {msg: "{{ each }} {{ at }} {{ ansible_loop.revindex }}"}
      loop: "{{ range(number + 1) | list }}"
      loop_control: {loop_var: each, index_var: at, extended: true, label: "#{{ each }}"}
      when: each != 1
      failed_when: each == 3
      ignore_errors: "{{ number == 3 }}"
      register: looped
    - debug: {msg: "{{ each | default('gone') }} {{ at | default('gone') }} {{ looped.results | length }}"}
    - {debug: {var: item}, with_dict: {a: "{{ number }}"}}
    - {debug: {var: item}, loop: []}
    - {debug: {msg: again}, register: tried, until: "tried.attempts | default(0) >= number", retries: 2, delay: 0,
       ignore_errors: true}
    - {set_fact: {chosen: "{{ inventory_hostname }}"}, run_once: true, register: once}
    - {debug: {msg: "{{ chosen }} {{ once }}"}, throttle: 1}
    - {debug: {var: "{{ 'nowhere' if number == 2 else 'number' }}"}, ignore_errors: true}
    - {debug: {msg: "{{ nowhere }}"}, ignore_errors: true}
    - {debug: {msg: "{{ 1 // (number - 1) }}"}, ignore_errors: true}
    - {debug: {wrong: argument}, ignore_errors: true}
    - {set_stats: {data: {sum: "{{ number }}"}, per_host: true}}

- name: Batches
  hosts: all
  gather_facts: false
  serial: [1, 2]
  max_fail_percentage: 60
  tasks:
    - {fail: {msg: planned}, when: number == 3}
    - debug: {msg: "{{ ansible_play_batch }} {{ ansible_play_hosts }} {{ ansible_play_hosts_all }}"}

- name: One failure ends all
  hosts: all
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - {fail: {msg: planned}, when: number == 1}
    - debug: {msg: not reached}

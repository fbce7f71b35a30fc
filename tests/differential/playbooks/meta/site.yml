- hosts: all
  gather_facts: false
  vars: {known: "{{ groups.all | map('extract', hostvars) | map(attribute='kept', default='none') | list }}"}
  tasks:
    - meta: noop
    - set_fact: {kept: "first {{ number }}", cacheable: true}
    - debug: {var: known}
    - set_fact: {kept: "second {{ number }}", cacheable: true}
    - debug: {msg: "{{ hostvars.h1.ansible_facts }}"}
    - meta: clear_facts
    - debug: {msg: "{{ known }} {{ hostvars.h1.ansible_facts }}"}
    - {setup: {gather_subset: ["!all", "!min", distribution], filter: ansible_os_family}, when: number == 1}
    - set_fact: {last: "{{ hostvars.h1.ansible_facts.os_family }} {{ number }}", cacheable: true}
    - meta: reset_connection
    - add_host: {name: late}
    - {raw: "printf 'h4 number=4\\nh1 fresh=yes\\n' > {{ playbook_dir }}/more.ini", run_once: true}
    - meta: refresh_inventory
    - debug: {msg: "{{ groups.all }} {{ hostvars.h1.fresh }}"}
    - {meta: end_host, when: number == 1}
    - debug: {var: ansible_play_hosts}
    - {fail: {msg: planned}, when: number == 2}
    - debug: {var: ansible_play_hosts}
    - meta: clear_host_errors
    - debug: {var: ansible_play_hosts}

- hosts: h1:h2:h3
  gather_facts: false
  serial: 2
  tasks:
    - debug: {var: last}
    - meta: end_batch
    - debug: {msg: not reached}

- hosts: all
  gather_facts: false
  serial: 2
  tasks:
    - {include_role: {name: brief}, when: "ansible_version.minor >= 18"}
    - meta: end_play
    - debug: {msg: not reached}

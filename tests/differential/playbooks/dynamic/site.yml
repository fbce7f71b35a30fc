- name: Includes and roles
  hosts: all
  gather_facts: false
  roles:
    - {role: greeter, greeting: static}
  tasks:
    - include_tasks: {file: "{{ 'odd' if number is odd else 'even' }}.yml", apply: {vars: {applied: "{{ number }}"}}}
      loop: [a, b]
    - debug: {msg: "{{ exported | default('private') }}"}
    - {include_role: {name: exporter, public: true}}
    - debug: {msg: "{{ exported }} {{ ansible_role_names | sort }} {{ ansible_play_role_names | sort }}"}
    - {include_role: {name: greeter}, vars: {greeting: "dynamic {{ number }}"}, when: number != 2}
    - include_vars: {file: "vars/{{ number % 2 }}.yml"}
    - include_vars: {dir: vars, name: gathered}
    - debug: {msg: "{{ groups.all | map('extract', hostvars, 'parity') | list }} {{ gathered }}"}

- name: Inventory edits
  hosts: all
  gather_facts: false
  tasks:
    - debug: {msg: "{{ groups | list | sort }} {{ hostvars.h1.group_names }}"}
    - group_by: {key: "side_{{ number % 2 }}", parents: sides}
    - debug: {msg: "{{ groups.sides | sort }} {{ group_names }} {{ hostvars.h1.side }} {{ side | default('none') }}"}
    - {add_host: {name: "{{ item }}", groups: added, colour: green, number: 9}, loop: [late1, late2]}
    - add_host: {name: h2, colour: red}
    - debug: {msg: "{{ groups.added }} {{ hostvars.late2.colour }} {{ hostvars.h2.colour }} {{ colour | default('') }}"}
    - {set_fact: {gift: "from {{ inventory_hostname }}"}, delegate_to: late1, delegate_facts: true, run_once: true}
    - {set_fact: {local_gift: "{{ number }}"}, delegate_to: localhost, delegate_facts: true, when: number == 2}
    - {debug: {msg: "{{ hostvars.late1.gift }} {{ hostvars.localhost.local_gift }}"}, delegate_to: "h{{ 4 - number }}"}

- name: Added hosts
  hosts: added
  gather_facts: false
  tasks:
    - debug: {msg: "{{ colour }} {{ gift | default('none') }}"}

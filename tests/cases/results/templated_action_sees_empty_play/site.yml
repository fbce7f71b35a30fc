- hosts: all
  gather_facts: false
  handlers:
    - {name: reload proxy, debug: {}}
  tasks:
    - action: "{{ item }}"
      args: {handler: reload proxy}
      loop: [set_fact, notify_if_defined]
      register: looped
    - assert: {that: "looped.results[1].handlers == ['reload proxy']"}

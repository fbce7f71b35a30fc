# Facts and a file of variables, with one host's facts given to all so that gathering them costs little.
- hosts: all
  gather_facts: false
  vars_files: [site.yml]
  tasks:
    - {setup: {gather_subset: [min, hardware]}, run_once: true}
    - debug: {msg: "{{ ansible_facts.distribution }} {{ services.web.port }}"}
    - assert: {that: "hostvars[ansible_play_hosts[0]].ansible_facts.system == ansible_facts.system"}
    - debug: {msg: "{{ services.cache.user }}@{{ ansible_facts.hostname }}"}
    - {debug: {msg: never}, when: "services.db.port < 1024"}
    - set_fact: {address: "{{ inventory_hostname }}.{{ domain }}:{{ services.web.port }}"}
    - debug: {var: address}
    - assert: {that: "address is search(domain)"}
    - debug: {msg: "{{ packages | join(' ') }}"}

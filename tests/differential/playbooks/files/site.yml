# Which of these changes stock Ansible notices depends on what its controller has cached. Myelin must agree.
- hosts: all
  gather_facts: false
  vars_files:
    - fixed.yml
    - "per_host/{{ number | default(1) }}.yml"
    - "{{ chosen | default('fixed') }}.yml"
  vars:
    seen: >-
      {{ fixed }} {{ own }} {{ late | default('-') }} {{ on_disk | default('-') }} {{ hostvars.h2.on_disk | default('-') }}
      {{ hostvars.outsider.on_disk }} {{ hostvars.newcomer.on_disk | default('-') }}
      {{ lookup('file', 'text.txt') }} {{ lookup('template', 'text.txt') }}
  tasks:
    - add_host: {name: "{{ item }}"}
      loop: [outsider, newcomer]
    - debug: {var: seen}
    - include_vars: included.yml
    - include_tasks: steps.yml
    - name: Change the files
      run_once: true
      raw: >-
        cd {{ playbook_dir }} && for file in *.yml text.txt per_host/* host_vars/*; do
        [ $file = site.yml ] || { sed s/old/new/ $file > edited && mv edited $file; }; done &&
        echo 'on_disk: created' | tee host_vars/h1.yml > host_vars/newcomer.yml
    - debug: {var: seen}
    - set_fact: {chosen: "{{ 'late' if number is odd else 'fixed' }}"}
    - debug: {var: seen}
    - include_vars: included.yml
    - include_tasks: steps.yml
    - meta: refresh_inventory
    - debug: {var: seen}

- name: Write a lookup and a module
  run_once: true
  raw: >-
    cd {{ playbook_dir }} && collection=collections/ansible_collections/acme/late/plugins &&
    sed s/EDITION/{{ item }}/ lookup.txt > lookup_plugins/late.py &&
    sed s/EDITION/{{ item }}/ module.txt | tee library/late_module.py > $collection/modules/late.py &&
    cp lookup_plugins/late.py $collection/lookup/
- {name: "Use the lookup [any lane]", debug: {msg: "{{ lookup('late') }}"}, ignore_errors: true}
- {name: "Use the module [process]", action: "{{ 'late_module' }}", ignore_errors: true}
- {name: "Use the collection's lookup [any lane]", debug: {msg: "{{ lookup('acme.late.late') }}"}, ignore_errors: true}
- {name: "Use the collection's module [process]", action: "{{ 'acme.late.late' }}", ignore_errors: true}

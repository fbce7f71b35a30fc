- name: Write a lookup and a module
  run_once: true
  raw: >-
    cd {{ playbook_dir }} && sed s/EDITION/{{ item }}/ lookup.txt > lookup_plugins/late.py &&
    sed s/EDITION/{{ item }}/ module.txt > library/late_module.py
- {name: "Use the lookup [any lane]", debug: {msg: "{{ lookup('late') }}"}, ignore_errors: true}
- {name: Use the module, action: "{{ 'late_module' }}", ignore_errors: true}

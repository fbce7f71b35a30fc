# The stub in ./site hides passlib. The run puts one there that leaves a trace when it is imported.
- hosts: all
  gather_facts: false
  tasks:
    - debug: {msg: "{{ number | bool }}"}
      when: number == 1
    - copy:
        dest: "{{ playbook_dir }}/site/passlib.py"
        content: open("{{ scratch }}/imported", "w").close()
      run_once: true
    - assert: {that: "(scratch ~ '/imported') is exists"}
      when: "'a' | b64encode == 'YQ=='"

- hosts: all
  gather_facts: false
  tasks:
    - copy:
        dest: "{{ playbook_dir }}/filter_plugins/second.py"
        content: |
          class FilterModule:
              def filters(self):
                  return {"second_filter": str}
      run_once: true
    - assert: {that: "number | second_filter == number | string"}

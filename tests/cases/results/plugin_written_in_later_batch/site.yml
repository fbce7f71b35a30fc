- hosts: all
  serial: 2
  gather_facts: false
  tasks:
    - debug: {msg: "{{ lookup('env', 'NOTHING') }}"}
    - copy:
        dest: "{{ playbook_dir }}/lookup_plugins/late.py"
        content: |
          from ansible.plugins.lookup import LookupBase
          class LookupModule(LookupBase):
              def run(self, terms, variables=None):
                  return ["found"]
      when: number == 3
    - assert: {that: "lookup('late') == 'found'"}
      when: number > 2

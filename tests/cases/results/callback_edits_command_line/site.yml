- hosts: all
  gather_facts: false
  tasks:
    - {name: first, debug: {msg: the workers start here}}
    - name: second
      assert: {that: "given == '-o SetEnv=TASK=second'", fail_msg: "{{ given }}"}
      vars:
        given: "{{ lookup('config', 'ssh_extra_args', plugin_type='connection', plugin_name='ssh') }}"

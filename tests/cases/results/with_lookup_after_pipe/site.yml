- hosts: all
  gather_facts: false
  tasks:
    - {name: first, debug: {msg: warm}}
    - name: second
      assert: {that: "item == 'second'", fail_msg: "{{ item }}"}
      with_latest: "{{ lookup('pipe', 'echo term') }}"

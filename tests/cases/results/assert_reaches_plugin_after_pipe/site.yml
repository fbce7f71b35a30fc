- hosts: all
  gather_facts: false
  tasks:
    - {name: first, debug: {msg: warm}}
    - name: second
      assert:
        that:
          - lookup('pipe', 'echo up') == 'up'
          - lookup('latest') == 'second'

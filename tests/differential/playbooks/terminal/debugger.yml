- hosts: all
  gather_facts: false
  vars: {wanted: 0}
  tasks:
    - debug: {var: wanted}
    - name: Mend me [any lane]
      assert: {that: number != 3 or wanted == 1, success_msg: as written}
      debugger: on_failed
    - debug: {var: wanted}

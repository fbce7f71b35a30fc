- hosts: all
  gather_facts: false
  tasks:
    - {name: first, debug: {msg: the workers start here}}
    - name: second
      assert: {that: "tasks_so_far() == 'first second'", fail_msg: "{{ tasks_so_far() }}"}

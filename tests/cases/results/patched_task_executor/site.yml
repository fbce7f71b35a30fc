- hosts: all
  gather_facts: false
  tasks:
    - {name: one, debug: {msg: none}}
    - {name: two, debug: {msg: none}, register: second}
    - assert: {that: "second.msg == 'two'"}

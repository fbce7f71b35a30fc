- hosts: all
  gather_facts: false
  become: true
  ignore_errors: true
  vars: {ansible_user: bob}
  tasks:
    - {name: "Missing [cannot_become]", ping: {}}
    - {name: "Wrong [not_reached]", ping: {}, vars: {ansible_become_password: wrong}}
    - {name: "Wrong for su [not_reached]", ping: {}, become_method: su, vars: {ansible_become_password: wrong}}
    - {name: Right, ping: {}, vars: {ansible_become_password: open sesame}}

- hosts: all
  gather_facts: false
  tasks:
    - {whoami: {}, register: first}
    - shell: (sleep 0.5; kill -9 {{ first.pid }}) >/dev/null 2>&1 &
    - pause: {seconds: 2}
    - ping:

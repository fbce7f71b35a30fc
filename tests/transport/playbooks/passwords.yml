- hosts: all
  gather_facts: false
  become: true
  ignore_errors: true
  vars: {ansible_user: bob}
  tasks:
    - {name: "Missing [cannot_become]", ping: {}}
    - {name: "Wrong [cannot_become]", ping: {}, vars: {ansible_become_password: wrong}}
    - {name: "Wrong for su [cannot_become]", ping: {}, become_method: su, vars: {ansible_become_password: wrong}}
    - {name: Right, ping: {}, vars: {ansible_become_password: open sesame}}
    - name: A wrapper that gives its warning in pieces, as sudo and su do
      copy: {dest: "/home/{{ item }}", mode: "0755", content: "{{ wrapper }}"}
      loop: [sudo, su]
      vars:
        ansible_user: root
        wrapper: |
          #!/bin/sh
          printf 'warning: ' >&2; sleep 0.2; echo 'unable to resolve host' >&2; exec {{ item }} "$@"
    - {name: Right after a warning, ping: {}, become_exe: /home/sudo, vars: {ansible_become_password: open sesame}}
    - name: Never asked for, and so never run [cannot_become]
      command: id -un
      become_exe: /home/su
      become_method: su
      become_user: ann
      vars: {ansible_user: root, ansible_become_password: "exit #", ansible_pipelining: true}

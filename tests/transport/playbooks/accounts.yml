- hosts: all
  gather_facts: false
  tasks:
    - {name: root, command: id, become: true}
    - {name: "bob [cannot_become]", command: id -Gn, become: true, become_user: bob}
    - {user: {name: bob, groups: users}, become: true}
    - {name: "bob in a group [cannot_become]", command: id -Gn, become: true, become_user: bob}
    - {lineinfile: {path: /etc/environment, line: NEW=yes}, become: true}
    - {name: environment, shell: echo "$NEW", become: true}
    - {lineinfile: {path: ~/.bashrc, line: export OWN=yes, insertbefore: BOF}}
    - {name: own environment, shell: echo "$OWN"}
    - {user: {name: ann, groups: users}, become: true}
    - {name: before the reset, command: id -Gn}
    - meta: reset_connection
    - {name: after the reset, command: id -Gn}
    - {name: login shell, shell: pwd, become: true, become_flags: -i}
    - {name: other flags, command: id -un, become: true, become_flags: -H -S -n -k}
    - name: su [cannot_become]
      command: id -un
      become: true
      become_method: su
      become_user: bob
      vars: {ansible_become_password: open sesame, ansible_common_remote_group: users}
    - name: sudo with a password
      command: id -un
      become: true
      vars: {ansible_user: bob, ansible_become_password: open sesame}
    - meta: reset_connection
      vars: {ansible_user: bob}
    - {name: "guest [cannot_become]", command: id -un, become: true, become_user: bob}
    - {name: removed, user: {name: bob, state: absent}, become: true}
    - {user: {name: cat}, become: true}
    - {name: "guest [cannot_become]", command: id -un, become: true, become_user: cat}
    - {name: "Removed by stock [stock]", command: /usr/sbin/userdel cat, become: true, vars: {myelin_transport: stock}}
    - {copy: {content: "ann ALL=(ALL) !ALL\n", dest: /etc/sudoers.d/ann, mode: "0440"}, become: true}
    - {name: "Revoked [cannot_become]", command: id, become: true, ignore_errors: true}

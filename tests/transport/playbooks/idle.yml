# No idle process is in a task's way, and none that was started earlier stands in for a new one that would differ.
- hosts: all
  gather_facts: false
  vars:
    copy_venv: /usr/bin/python3 -m venv --copies --without-pip /home/ann/copied
  tasks:
    - {name: "As bob [cannot_become]", ping: {}, become: true, become_user: bob}
    - {name: His account is free, command: /usr/sbin/usermod --comment free --login rob bob, vars: {ansible_user: root}}
    - name: Pythons
      shell: |
        set -e
        {{ copy_venv }}
        for name in old new; do /usr/bin/python3 -m venv --without-pip $name; done
        printf '#!/bin/sh\nexec ~/$(cat ~/version)/bin/python "$@"\n' >python; chmod +x python; echo old >version
    - {name: "A copied Python [cannot_become]", ping: {}, vars: {ansible_python_interpreter: /home/ann/copied/bin/python3}}
    - {name: Its program is free, command: "{{ copy_venv }}"}
    # A shim is switched, and a start-up file is changed and changed back.
    - name: Changes
      shell: tr '\0' '\n' </proc/$PPID/cmdline | head -n 1; umask; echo new >version; echo '{{ item }}' >.bashrc
      loop: [umask 077, "", ""]
      vars: {ansible_python_interpreter: /home/ann/python}
    - {name: Give sshd more to do, shell: mkdir -p .ssh; echo 'echo >>~/sessions' >.ssh/rc}
    - {name: "sshd does it [session]", shell: test -s sessions}

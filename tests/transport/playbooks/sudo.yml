# sudo decides, times and logs each module, and a new Python starts from what is there now.
- hosts: all
  gather_facts: false
  become: true
  tasks:
    - name: Policy
      vars: {ansible_user: root, ansible_become: false}
      shell: |
        set -e
        cat >/etc/sudoers <<'END'
        Defaults !fqdn, log_input, log_output, !compress_io, iolog_dir=/var/log/io
        bob ALL=(root) /bin/sh -c echo BECOME-SUCCESS-* ; /usr/bin/python3*
        @include /etc/sudoers.local
        END
        echo 'ann ALL=(ALL) NOPASSWD: ALL, !/bin/sh -c *AnsiballZ_slurp.py*, !/bin/sh -c *BANNED=*' >/etc/sudoers.local
        mount -t tmpfs -o mode=700 tmpfs /root
        echo 'if [ -d /home/tools ]; then PATH="/home/tools:$PATH"; fi' >/root/.profile
    - {name: Secret, lineinfile: {path: /etc/app.conf, line: token=made-up-secret, create: true}, no_log: true}
    - {name: "Refused [cannot_become]", ping: {}, environment: {BANNED: "1"}, ignore_errors: true}
    - name: Refused by name [cannot_become]
      slurp: {src: /etc/app.conf}
      ignore_errors: true
      vars: {ansible_pipelining: false}
    - {name: Only stock's command is allowed, ping: {}, vars: {ansible_user: bob, ansible_become_password: open sesame}}
    - name: The login shell expands
      shell: printenv PATH; mkdir /home/tools; ln -s /bin/true /home/tools/new-tool
      become_flags: -i
      environment: {PATH: "/opt/app/bin:$PATH"}
    - {name: The profile is read again, command: new-tool, become_flags: -i}
    - name: The secret is where stock puts it
      shell: find /var/log/io -name stdin -o -name ttyin | xargs grep -al 'token=made-up-secre[t]' | wc -l
      vars: {ansible_user: root, ansible_become: false}
    - {name: Withdraw, lineinfile: {path: /etc/sudoers.local, regexp: ^ann, state: absent}}
    - {name: "Withdrawn [cannot_become]", command: id -u, ignore_errors: true}

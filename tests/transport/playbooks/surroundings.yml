- hosts: all
  gather_facts: false
  become: true
  tasks:
    - {file: {path: /home/ann, mode: "0700"}}
    - name: In a working directory that is closed to this user [cannot_become]
      ping: {}
      become_user: bob
      loop: [1, 2]
    - {command: hostname renamed}
    - {setup: {gather_subset: ["!all", "!min", platform], filter: ansible_nodename}}
    - {name: No locale yet, shell: &locale 'echo "$LANG $LC_ALL $LC_CTYPE"', environment: &new {LANG: xx_XX.UTF-8}}
    - shell: cp -r /usr/lib/locale/C.utf8 /home/xx_XX.utf8 && mount --bind /home /usr/lib/locale
    - {name: locale, shell: *locale, environment: *new}
    - {name: Usual ciphers, ciphers: {}, environment: &own {OPENSSL_CONF: /etc/ssl/own.cnf}}
    - copy:
        dest: /etc/ssl/own.cnf
        content: |
          openssl_conf = top
          [top]
          ssl_conf = ssl
          [ssl]
          system_default = usual
          [usual]
          Ciphersuites = TLS_AES_128_CCM_SHA256
    - {name: ciphers, ciphers: {}, environment: *own}
    - {command: chage --expiredate 1 ann}
    - {name: "Expired [cannot_become]", ping: {}, ignore_errors: true}

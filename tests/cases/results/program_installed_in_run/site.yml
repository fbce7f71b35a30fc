- hosts: all
  gather_facts: false
  vars:
    ansible_password: made-up
    ansible_ssh_password_mechanism: sshpass
  tasks:
    - raw: "true"
      vars: {ansible_connection: ssh}
      register: before
      ignore_errors: true
      ignore_unreachable: true
    - raw: cp {{ playbook_dir }}/files/sshpass.sh {{ playbook_dir }}/bin/sshpass; /bin/chmod +x {{ playbook_dir }}/bin/sshpass
      run_once: true
    - raw: "true"
      vars: {ansible_connection: ssh}
      register: after
    - assert: {that: ["'sshpass' in before.msg", "'stand-in' in after.stdout"]}

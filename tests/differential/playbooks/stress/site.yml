- hosts: all
  gather_facts: false
  strategy: free
  vars:
    token: "token-{{ inventory_hostname }}-end"
    ansible_user: "user-{{ inventory_hostname }}-end"
    ansible_ssh_private_key_file: "/key-{{ inventory_hostname }}-end"
    ansible_connection: ssh
    ansible_ssh_executable: "{{ playbook_dir }}/ssh"
  tasks:
    - {include_tasks: round.yml, loop: "{{ range(rounds | int) | list }}", loop_control: {loop_var: lap}}

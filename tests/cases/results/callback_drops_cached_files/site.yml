- hosts: all
  gather_facts: false
  tasks:
    - shell: "echo 'release: new' > {{ playbook_dir }}/host_vars/{{ inventory_hostname }}.yml"
    - {name: reload, debug: {msg: the callback empties the cache}}
    - name: read again
      assert: {that: "release == 'new'"}

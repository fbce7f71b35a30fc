- hosts: all
  gather_facts: false
  tasks:
    - command: /usr/bin/python3 {{ playbook_dir }}/files/server.py {{ scratch }}/port
      async: 110
      poll: 0
      run_once: true
    - wait_for: {path: "{{ scratch }}/port", search_regex: '\d+'}
      run_once: true
    - set_fact: {url: "http://127.0.0.1:{{ lookup('file', scratch ~ '/port') }}/"}
    - set_fact:
        names: "{{ query('url', *([url] * 150), username=inventory_hostname, password='made-up', use_proxy=false, use_netrc=false, ca_path=ca) | unique }}"
      vars: {ca: "{{ playbook_dir }}/files/ca.pem"}
    - debug: {msg: "{{ lookup('url', url ~ 'stop', use_proxy=false) }}"}
      run_once: true
    - assert: {that: "names == [inventory_hostname]", fail_msg: "{{ inventory_hostname }} logged in as {{ names }}"}

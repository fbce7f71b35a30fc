- hosts: h1
  gather_facts: false
  tasks:
    - debug: {msg: a worker starts}
    - name: The controller reads {{ hostvars.h2.ansible_facts.rack }}
      shell: touch -d yesterday {{ scratch }}/facts/*
    - assert:
        that:
          - ansible_facts.rack == 'rack of h1'
          - hostvars.h2.ansible_facts.rack == 'rack of h2'

- hosts: all
  gather_facts: false
  tasks:
    - group_by: {key: "rack{{ number }}", parents: "room{{ number }}"}
    - group_by: {key: "room{{ number }}", parents: site}
    - set_fact: {members: "{{ groups.site }}"}
    - assert:
        that: members == hostvars.h1.members and members == groups.site
        fail_msg: "{{ members }}, {{ hostvars.h1.members }} and {{ groups.site }}"
        quiet: true

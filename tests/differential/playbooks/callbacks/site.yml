- hosts: all
  gather_facts: false
  vars:
    seen: >-
      {{ lookup('env', 'FROM_CALLBACK') }} {{ by_manager | default('-') }} {{ hostvars.h2.by_manager | default('-') }}
      {{ by_host | default('-') }} {{ hostvars.h2.by_host | default('-') }} {{ hostvars.h2.by_group | default('-') }}
      {{ by_extra | default('-') }} {{ hostvars.h2.by_extra | default('-') }} {{ by_play | default('-') }} {{ groups.all }}
  tasks:
    - {name: warm up, debug: {var: seen}}
    - {name: arguments, debug: {msg: untouched}}
    - {name: arguments of each host, debug: {msg: untouched}}
    - {name: condition, debug: {msg: ran}}
    - {name: environ, debug: {var: seen}}
    - {name: environ of each host, raw: echo $FROM_CALLBACK}
    - {name: manager, debug: {var: seen}}
    - {name: host, debug: {var: seen}}
    - {name: group, debug: {var: seen}}
    - {name: inventory, debug: {var: seen}}
    - {name: extra, debug: {var: seen}}
    - {name: play, debug: {var: seen}}
    - {name: directory and umask, debug: {msg: "{{ lookup('pipe', 'umask') }} {{ '.' | realpath }}"}}

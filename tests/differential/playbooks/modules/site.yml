- hosts: all
  gather_facts: false
  vars: {mine: "{{ scratch }}/{{ inventory_hostname }}"}
  environment: {FROM_PLAY: "play {{ number }}"}
  tasks:
    - {name: file, file: {path: "{{ mine }}", state: directory, mode: "0750"}}
    - {name: copy, copy: {src: plain.txt, dest: "{{ mine }}/copied"}}
    - {name: template, template: {src: note.j2, dest: "{{ mine }}/note"}}
    - {name: stat, stat: {path: "{{ mine }}/note"}, register: note}
    - {name: command, command: printenv FROM_PLAY FROM_TASK, environment: {FROM_TASK: "{{ note.stat.checksum }}"}}
    - {name: package, package: {name: tree, state: present, use: bookkeeper}, check_mode: true}
    - {name: service, service: {name: myelin-no-such-service, state: stopped}, check_mode: true, ignore_errors: true,
       when: number == 1}
    - {name: set_fact, set_fact: {size: "{{ note.stat.size }}"}}

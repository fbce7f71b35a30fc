# Hosts are put into a group for each of many settings, as large projects begin.
- name: Set up
  hosts: all
  gather_facts: false
  tags: setup
  tasks:
    - debug: {msg: ready}

- name: Measure
  hosts: all
  gather_facts: false
  tasks:
    - group_by: {key: "setting_{{ item }}_{{ (item + number) % 3 }}"}
      loop: "{{ range(60) | list }}"
    - assert: {that: group_names | length == 60, quiet: true}

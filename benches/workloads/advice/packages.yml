# One package at a time. All of them are installed, so nothing is downloaded.
- hosts: all
  gather_facts: false
  vars:
    packages: [jinja2, markupsafe, packaging, pyyaml, resolvelib, cryptography]
  module_defaults:
    pip:
      executable: "{{ ansible_playbook_python | dirname }}/pip"
      extra_args: --no-index --disable-pip-version-check
  tasks:
    - pip: {name: "{{ item }}"}
      loop: "{{ packages }}"
      when: followed is undefined
    - pip: {name: "{{ packages }}"}
      when: followed is defined

- hosts: all
  gather_facts: false
  tasks:
    - raw: >-
        {% if number | int == 1 %}cp {{ playbook_dir }}/files/second.py {{ playbook_dir }}/filter_plugins
        {% else %}echo {{ [number] | map('second_filter') | first }}{% endif %}

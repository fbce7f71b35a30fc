- hosts: all
  gather_facts: false
  tasks:
    - add_host: {name: elsewhere}
    - group_by:
        key: "{{ 'late' if 'early' in groups else 'early' }}{{ (number | string | password_hash('sha512', rounds=300000))[:0] }}"
    - assert: {that: "groups.early | length == 4"}

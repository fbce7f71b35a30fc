- hosts: all
  gather_facts: false
  tasks:
    - set_fact: {rows: "{{ range(600) | map('string') | map('regex_replace', '(.+)', '{\"n\": \\1}') | map('from_json') | list }}"}
    - debug: {msg: "{{ dict.update(vars.rows[5], n='changed') }}"}
    - assert: {that: "rows[5].n == 5"}

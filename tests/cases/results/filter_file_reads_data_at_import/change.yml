- debug: {msg: "{{ number | to_json }} {{ number is truthy }} {{ [number] | map(item) | list if '.' in item else '' }}"}
- copy: {content: "{{ item }}", dest: "{{ playbook_dir }}/data/table.txt"}
- assert:
    that: "[item] | select(item) | list != [] if item == 'in_table' else [number] | map(item) | first == item"
    fail_msg: "{{ item }} is stale"

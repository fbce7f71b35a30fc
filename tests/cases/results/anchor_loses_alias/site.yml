- hosts: all
  gather_facts: false
  vars:
    released: &day 2024-05-01
    ports: &ports [80, 443]
  tasks:
    - set_fact:
        dates: "{{ {'released': released, 'reviewed': reviewed} | to_nice_yaml }}"
        lists: "{{ {'ports': vars.ports, 'open': vars.open} | to_nice_yaml }}"
        parsed: "{{ {'one': day, 'other': day} | to_nice_yaml }}"
      vars:
        reviewed: *day
        open: *ports
        day: "{{ '2024-05-01' | from_yaml }}"
    - assert: {that: ["'*id001' in dates", "'*id001' in lists", "'*id001' not in parsed"]}

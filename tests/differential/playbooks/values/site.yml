- hosts: all
  gather_facts: false
  vars:
    numbers: [0]
    table: {inner: {from_play: 1}}
    rolled: "rolled-{{ 1000000000 | random }}"
  tasks:
    - set_fact: {stored: [0], table: {inner: {from_fact: "{{ number }}"}}}
    - set_fact: {table: {inner: {again: 1}}, cacheable: true}
    - include_vars: table.yml
    - debug: {msg: ["{{ table }}", "{{ hostvars.h2.table }}"]}
    - name: Change values in place [any lane]
      debug:
        msg:
          - "{{ numbers.append(number) }} {{ vars['numbers'].append(number) }} {{ numbers }}"
          - "{{ stored.append(number) }} {{ vars.stored.append(number) }} {{ stored }}"
          - "{{ hostvars.h1.stored.append(number) }} {{ hostvars.h1.stored }}"
          - "{{ groups.all.append('ghost') }} {{ ansible_play_hosts.pop() }} {{ vars.table.inner.update(extra=1) }}"
      ignore_errors: true
    - name: Change an inventory value in a loop [any lane]
      debug: {msg: "{% set _ = vars.listed.append(item) %}{{ listed }}"}
      loop: [1, 2]
    - debug: {msg: "{{ numbers }} {{ stored }} {{ hostvars.h1.stored }} {{ groups.all }} {{ table }} {{ listed }}"}
    - debug: {msg: "{{ ansible_play_hosts }} {{ 1000 | random(seed=inventory_hostname) }}"}
    - set_fact:
        constant: "rolled-{{ 1000000000 | random }}"
        indirect: "{{ rolled }}"
        shuffled: "rolled-{{ range(30) | list | shuffle | join('-') }}"
    - name: Every host rolled for itself [process]
      assert: {that: "groups.all | map('extract', hostvars, item) | unique | length == groups.all | length"}
      loop: [constant, indirect, shuffled]
      run_once: true
    - {set_fact: {again: "rolled-{{ 1000000000 | random }}"}}
    - assert: {that: again != constant}
    - set_fact: {unsafe: !unsafe "{{ nowhere }}", typed: [1, 1.0, true, null, "1", "é\u2603"]}
    - debug: {msg: ["{{ hostvars.h1.unsafe }}", "{{ hostvars.h1.typed }}"]}

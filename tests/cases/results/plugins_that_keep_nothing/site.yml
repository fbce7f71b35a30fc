- hosts: all
  gather_facts: false
  tasks:
    - assert: {that: "'a-b' | words == ['a', 'b']"}
    - assert: {that: "'192.0.2.0/24' | address == '192.0.2.' ~ number"}
    - assert: {that: "inventory_hostname in lookup('template', 'words.j2') | string"}
    - assert: {that: "(('2020-01-0%d 00:00:00' % number) | to_datetime).day is small and 9 | random(seed=number | string) is small"}
    - assert: {that: number is small}
    - include_vars: "{{ 'more-b' | words | first }}.yml"
    - assert: {that: "lookup('own', 'a') == 'a!'"}
    - {own: {}, register: result, failed_when: result.ping != inventory_hostname}
    - {name: "{{ 'in-the-controller' | words }}", assert: {that: number is small}}
    - {name: "{{ 'once-more' | words }}", copy: {content: "{{ 'c' | words }}", dest: "{{ scratch }}/{{ number }}"}}
    - {command: "echo {{ item }}", loop: "{{ 'd-e' | words }}", become: false}

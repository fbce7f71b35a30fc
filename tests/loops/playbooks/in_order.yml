- hosts: all
  gather_facts: false
  vars:
    myelin_loop_forks: 3
    counter: 5
    kept: []
    before: "{{ last.stdout | default('none') | trim }}"
  tasks:
    - name: register
      raw: echo {{ item }} after {{ before }}
      loop: [1, 2, 3]
      register: last
    - name: register by lookup
      raw: echo {{ lookup('vars', 'fou' ~ 'nd', default={}).rc | default('none') }}
      loop: [1, 2]
      register: found
    - name: register in a lookup's term
      raw: echo {{ lookup('pipe', 'echo {{ piped.rc | default(9) }}') }}
      loop: [1, 2]
      register: piped
    - name: register in a condition
      raw: "true"
      loop: [1, 2, 3]
      when: once is undefined
      register: once
    - name: register in a later item's file
      template: {src: "{{ item }}.j2", dest: "{{ scratch }}/{{ number }}-{{ item }}", mode: "600"}
      loop: [plain, earlier]
      register: rendered
    - name: facts
      count: {last: "{{ counter }}"}
      loop: [1, 2]
    - name: template [any lane]
      raw: "true"
      loop: [1, 2, 3]
      changed_when: kept.append(item) is none and kept | length == 2
    - name: action
      set_fact: {seen: "{{ seen | default([]) + [item] }}"}
      loop: [1, 2]
    - name: action that includes
      include_tasks: included.yml
      loop: [1, 2]
    - name: pause
      raw: "true"
      loop: [1, 2]
      loop_control: {pause: 0.01}

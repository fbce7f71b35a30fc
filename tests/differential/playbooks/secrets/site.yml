- hosts: all
  gather_facts: false
  vars_files: [vaulted.yml]
  tasks:
    - {debug: {msg: "{{ from_file }} {{ inline }}"}, no_log: true, register: hidden}
    - {debug: {msg: "{{ item }}"}, loop: ["{{ inline }}", other], no_log: true}
    - {fail: {msg: "{{ from_file }}"}, no_log: true, ignore_errors: true}
    - {debug: {msg: "plain {{ number }}"}, no_log: "{{ number == 1 }}"}
    - {set_fact: {copied: "{{ inline }}"}, no_log: true}
    - debug: {msg: "{{ hostvars.h1.copied | hash('sha1') }} {{ hidden.msg | hash('sha1') }}"}
    - debug: {msg: "{{ lookup('file', 'vaulted.txt') | hash('sha1') }}"}
    - {copy: {src: vaulted.txt, dest: "{{ scratch }}/{{ number }}"}, when: number < 3}
    - name: Decrypted copies are gone [any lane]
      debug: {msg: "{{ query('fileglob', lookup('config', 'DEFAULT_LOCAL_TMP') ~ '/tmp*') }}"}

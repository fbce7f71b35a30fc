- hosts: all
  gather_facts: false
  tasks:
    - name: trusted
      debug: {msg: "{{ 'A' | whisper }}"}
      changed_when: number == 1
    - name: slow
      raw: sleep 1
      changed_when: false
    - name: unvetted
      debug: {msg: "{{ 'a' | shout }}"}
      when: number == 2

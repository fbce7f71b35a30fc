- {set_fact: {trail: "{{ trail | default([]) + [ansible_play_name] }}"}, changed_when: true, notify: done}
- {raw: "echo {{ hostvars[inventory_hostname].trail | join(' ') }}", throttle: 2}
- block:
    - {fail: {msg: planned}, when: number == 2}
  rescue:
    - include_tasks: rescue.yml

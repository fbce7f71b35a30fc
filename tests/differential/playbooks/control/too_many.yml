- hosts: all
  gather_facts: false
  serial: 2
  max_fail_percentage: 40
  tasks:
    - {debug: {msg: before}, tags: wanted}
    - {name: Start here, debug: {var: ansible_run_tags}, tags: wanted}
    - {debug: {msg: untagged}}
    - {debug: {msg: skipped}, tags: [wanted, unwanted]}
    - {fail: {msg: planned}, when: number == 2, tags: always}
    - {debug: {msg: not reached}, tags: wanted}

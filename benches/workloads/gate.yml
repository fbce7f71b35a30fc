# Every host waits, with no Python on its target, until the lock on the file `gate` is released.
- hosts: all
  gather_facts: false
  tasks:
    - raw: "flock --shared {{ gate | quote }} true"

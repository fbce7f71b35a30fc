# Each task is slow on another host.
- hosts: all
  gather_facts: false
  tasks:
    - raw: "sleep {{ 1 if number == 1 else 0 }}"
    - raw: "sleep {{ 1 if number == 2 else 0 }}"
    - raw: "sleep {{ 1 if number == 3 else 0 }}"
    - raw: "sleep {{ 1 if number == 4 else 0 }}"

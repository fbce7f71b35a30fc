# No host's command ends until every host's has begun.
- hosts: all
  gather_facts: false
  tasks:
    - name: Meet
      shell: |
        touch {{ scratch }}/{{ inventory_hostname }}
        for _ in $(seq 300); do
          [ $(ls {{ scratch }} | wc -l) -eq {{ ansible_play_hosts_all | length }} ] && exit 0
          sleep 0.1
        done
        exit 1
      delegate_to: localhost

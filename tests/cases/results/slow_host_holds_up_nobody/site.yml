- hosts: all
  gather_facts: false
  tasks:
    - set_fact:
        waited: "{{ lookup('pipe', wait) if number == 1 else '' }}"
      vars:
        wait: for i in $(seq 300); do [ -e {{ scratch }}/done ] && echo yes && break; sleep 0.1; done
    - raw: touch {{ scratch }}/done
    - assert: {that: "number != 1 or waited in ['yes', true]"}

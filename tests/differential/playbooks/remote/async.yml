- hosts: all
  gather_facts: false
  tasks:
    - {shell: "echo {{ number }} > {{ scratch }}/{{ number }}", async: 30, poll: 0, register: job, when: number < 3}
    - {wait_for: {path: "{{ job.results_file }}", search_regex: '"rc"', sleep: 1}, when: number < 3, no_log: true}
    - {async_status: {jid: "{{ job.ansible_job_id }}"}, when: number < 3}
    - {name: "In time [process]", debug: {var: number}, timeout: 60}
    - {name: "Out of time [unvetted]", pause: {seconds: 5}, timeout: 1, ignore_errors: true}
    - debug: {var: number}

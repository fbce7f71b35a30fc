# Under `ulimit -n 128` and Mitogen's default pool of 32 threads, 24 hosts and 24 forks. Stock needs one local connection.
# Each command waits until all have begun, or the first has waited 3 seconds.
- hosts: all
  gather_facts: false
  tasks:
    - raw: >-
        mkdir -p {{ scratch }}/w; cd {{ scratch }}/w; touch h{{ number }};
        for i in $(seq 3); do [ -e over -o $(ls | wc -l) -ge 24 ] && break; sleep 1; done; touch over

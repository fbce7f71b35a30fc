- hosts: all
  gather_facts: false
  vars:
    file: "{{ scratch }}/{{ inventory_hostname }}"
  tasks:
    - copy: {content: "one {{ number }}\n", dest: "{{ file }}", mode: "0640"}
    - lineinfile: {path: "{{ file }}", line: two}
    - slurp: {src: "{{ file }}"}
    - shell: pwd; umask; ulimit -n; echo "$TEXT $TZ"; date -d @0 +%H
      environment: {TEXT: "a 'b' $c\né", TZ: Asia/Tokyo}
    - meddle: {}
      loop: [1, 2]
    - {name: "Raw [command]", raw: echo raw 2>&1, no_log: true}
    - {name: "By choice [stock]", ping: {}, vars: {myelin_transport: " Stock"}}

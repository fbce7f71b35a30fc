- hosts: all
  gather_facts: false
  vars:
    file: "{{ scratch }}/{{ inventory_hostname }}"
  tasks:
    - copy: {content: "one {{ number }}\n", dest: "{{ file }}", mode: "0640"}
    - {name: A warning that the next must not repeat, file: {path: "{{ file }}", dest: "{{ file }}"}}
    - lineinfile: {path: "{{ file }}", line: two}
    - name: By now the temporary folder is made along with the module
      copy: {content: "{{ item }}", dest: "{{ file }}.more"}
      loop: [a, b]
    - slurp: {src: "{{ file }}"}
    - shell: pwd; umask; grep SigIgn /proc/$$/status; ulimit -n; echo "$TEXT $TZ"; date -d @0 +%H
      environment: {TEXT: "a 'b' $c\né", TZ: Asia/Tokyo}
    - meddle: {}
      loop: [1, 2]
    - {name: "Raw [command]", raw: echo raw 2>&1, no_log: true}
    - {name: "By choice [stock]", ping: {}, vars: {myelin_transport: " Stock"}}

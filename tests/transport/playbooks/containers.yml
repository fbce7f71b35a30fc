- hosts: all
  gather_facts: false
  tasks:
    - name: Surroundings
      shell: id; pwd; umask; ulimit -n; grep SigIgn /proc/$$/status; tty; env | sort
    - setup: {gather_subset: "!all,!min,user,env"}
    - {name: "Copy [file]", copy: {content: "one\n", dest: /tmp/file}}
    - lineinfile: {path: /tmp/file, line: two}
    - slurp: {src: /tmp/file}
    - {name: A failure, shell: echo out; echo err >&2; exit 255, ignore_errors: true}
    - {name: "As another user [session]", command: id -un, vars: {ansible_user: ann}}
    - {name: "By su [cannot_become]", command: id -un, become: true, become_method: su, become_user: ann}
    - {name: "Raw [command]", raw: echo raw}
    - {name: "By choice [stock]", ping: {}, vars: {myelin_transport: stock}}
    - name: Give ann a group
      lineinfile: {path: /etc/group, line: "extra:x:1001:ann"}
    - {name: "In the new group [session]", command: id -Gn, vars: {ansible_user: ann}}

    - {name: Restart, command: "{{ engine }} restart box", delegate_to: localhost, no_log: true}
    - {name: After the restart, command: id -un}
    - {name: Pause, command: "{{ engine }} pause box", delegate_to: localhost, no_log: true}
    - &cannot_work
      name: Paused [not_reached]
      ping:
      # Or a command for the temporary folder would be the first to fail.
      vars: {ansible_pipelining: true}
      ignore_errors: true
      ignore_unreachable: true
      # The message has the container's id.
      no_log: true
    - {name: Resume, command: "{{ engine }} unpause box", delegate_to: localhost, no_log: true}
    - {name: Stop, command: "{{ engine }} stop box", delegate_to: localhost, no_log: true}
    - {<<: *cannot_work, name: "Stopped [not_reached]"}
    - {name: Start, command: "{{ engine }} start box", delegate_to: localhost, no_log: true}
    - {name: After the start, command: id -un}
    - meta: reset_connection
    - ping:

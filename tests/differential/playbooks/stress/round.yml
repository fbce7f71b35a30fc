- {set_fact: {mine: "{{ token }} {{ lap }}"}, register: made}
- debug: {msg: "{{ item }} {{ lookup('template', 'mine.j2') }}"}
  loop: ["{{ token }}", "{{ made.ansible_facts.mine }}"]
- debug: {msg: "{{ hostvars[inventory_hostname].mine }}"}
- {name: login, raw: "echo {{ mine }}", register: login}
- assert: {that: [ansible_user in login.stdout, ansible_ssh_private_key_file in login.stdout, mine in login.stdout]}

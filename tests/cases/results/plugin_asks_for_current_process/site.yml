- hosts: all
  gather_facts: false
  tasks:
    - assert: {that: "seen == ['WorkerProcess', inventory_hostname]", fail_msg: "{{ seen | join(' ') }}"}
      vars:
        seen: ["{{ number | process_kind }}", "{{ number | current_host }}"]

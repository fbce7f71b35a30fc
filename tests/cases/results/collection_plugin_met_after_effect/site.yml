- hosts: all
  gather_facts: false
  tasks:
    - {name: first, debug: {msg: the workers start here}}
    - {name: second, debug: {msg: and go on}}
    - {name: report, template: {src: report.j2, dest: "{{ scratch }}/report"}}
    - assert: {that: "report == 'first second report'", fail_msg: "{{ report }}"}
      vars:
        report: "{{ lookup('file', scratch ~ '/report') }}"

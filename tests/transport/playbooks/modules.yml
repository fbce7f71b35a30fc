- hosts: all
  gather_facts: false
  vars:
    file: "{{ scratch }}/{{ inventory_hostname }}"
  tasks:
    - setup: {gather_subset: ["!all", "!min", python]}
    - shell: env | grep -v -e ^SSH_C -e ^MYELIN_ -e ^RECORDER_ -e ^ANSIBLE_CALLBACKS -e ^SSH_TTY -e ^_MYELIN | sort
    - meddle: {how: unflushed, path: "{{ file }}"}
    - command: cat {{ file }}
    - meddle: {how: noisy}
    - {meddle: {how: silent}, register: result, failed_when: false, no_log: true}
    - {debug: {var: result.rc}}
    - {shell: sleep 1; kill -INT $PPID; sleep 1, register: result, failed_when: false, no_log: true}
    - {debug: {var: result.rc}}
    - name: A check that looks for a terminal
      copy: {content: "", dest: "{{ file }}.checked", validate: "sh -c 'test -t 0; echo $? > {{ file }}' %s"}
    - command: cat {{ file }}
    - {meddle: {how: raise}, register: result, ignore_errors: true, no_log: true}
    - {assert: {that: result is failed}}
    - {ping: {data: "{{ {'day': day} }}"}, vars: {day: 2020-01-02}, ignore_errors: true}
    - {name: "Not Python [module]", shell_module: {}}
    - name: "As a file"
      shell: "find {{ ansible_remote_tmp }} -name AnsiballZ_command.py | grep -c ."
      vars: {ansible_pipelining: false, ansible_remote_tmp: "{{ file }}.tmp"}
    - {name: "Async [async]", command: echo later, async: 20, poll: 1}
    - {name: "Waiting [reconnects]", wait_for_connection: {}, no_log: true}
    - name: "Not Python at all [cannot_become]"
      ping: {}
      vars: {ansible_python_interpreter: /bin/true}
      register: result
      failed_when: false
      no_log: true
    - name: A library that is not there yet
      command: mkdir {{ file }}.site
      environment: &path {PYTHONPATH: "{{ file }}.site"}
    - {meddle: {}, environment: *path}
    - copy: {content: "import os; os.environ['MARK'] = 'site'", dest: "{{ file }}.site/sitecustomize.py"}
    - {meddle: {}, environment: *path}

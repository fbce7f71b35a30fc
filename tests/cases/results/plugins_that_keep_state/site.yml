- hosts: all
  gather_facts: false
  vars: {shared: {calls: []}}
  tasks:
    # The first host's job is tried in a kept worker, where the second's would follow it.
    - assert: {that: number | in_global == 1}
    - assert: {that: number | in_closure == 1}
    - assert: {that: number | in_default == 1}
    - assert: {that: number | in_cache == 1}
    - assert: {that: number | in_function == 1}
    - assert: {that: number | in_class == 1}
    - assert: {that: number | in_instance == 1}
    - assert: {that: number | in_slots == 1}
    - assert: {that: number | in_count == 1}
    - assert: {that: number | in_iterator == 1}
    - assert: {that: number | in_bytearray == 1}
    - assert: {that: number | in_local == 1}
    - assert: {that: number | in_variable == 1}
    - assert: {that: number | in_import == 1}
    - assert: {that: number | in_late_import == 1}
    - assert: {that: number | in_generator == 1}
    - assert: {that: number | in_builtins == 1}
    - assert: {that: number | in_constants == 1}
    - assert: {that: number | in_display == 1}
    - assert: {that: number | in_ansibles_function == 1}
    - assert: {that: number | in_environment == 1}
    - assert: {that: number | in_modules == 1}
    - assert: {that: number | in_timeout == 1}
    - assert: {that: number | in_logger == 1}
    - assert: {that: number | in_yaml == 1}
    - assert: {that: number | in_locals_list == 1}
    - assert: {that: number | in_variables_default == 1}
    - assert: {that: number | in_own_loader == 1}
    - assert: {that: number | in_time_zone == 1}
    - {assert: {that: number | in_lock == 1}, timeout: 20}
    - assert: {that: "lookup('in_option') == 1"}
    - assert: {that: "lookup('on_loader') == 1"}
    - assert: {that: "lookup('in_variable') == 1"}
    - assert: {that: "lookup('imported_by', scratch + '/pids') == 1"}
    - in_inventory:

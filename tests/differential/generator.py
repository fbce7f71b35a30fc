"""Build a playbook from a seed. Its outcome on stock Ansible must not depend on which host is faster."""

import random

import yaml

FACTS = ("red", "green", "blue")
OWN_VALUES = (
    "number",
    "inventory_hostname",
    "layered",
    "table",
    "shared",
    "group_names",
    "item | default('-')",
    "at | default('-')",
    "scoped | default('-')",
    "exported | default('-')",
    "included | default('-')",
    "last.msg | default('-')",
    "last.results | default([]) | length",
    "ansible_facts",
    "ansible_failed_result.msg | default('-')",
    "lookup('vars', 'number')",
    "lookup('template', 'note.j2')",
    "100 | random(seed=inventory_hostname)",
    *(f"{name} | default('-')" for name in FACTS),
    *(f"hostvars[inventory_hostname].{name} | default('-')" for name in FACTS),
)
# Steady only when hosts move in step, and in a task that changes nothing.
SHARED_VALUES = (
    "ansible_play_hosts",
    "ansible_play_batch",
    "groups.all | sort",
    "groups.odd | default([]) | sort",
    "hostvars.h1.group_names",
    "hostvars.h2.ansible_facts",
    "hostvars.h2.table",
    "hostvars.h3.included | default('-')",
    "hostvars.h1.last.msg | default('-')",
    *(f"groups.all | sort | map('extract', hostvars) | map(attribute='{name}', default='-') | list" for name in FACTS),
)
CONDITIONS = ("number is odd", "number is even", "number != 1", "number == 2", "red is defined", "green is undefined")
FIXED_FILES = {
    "group_vars/all.yml": "{layered: 'group {{ number }}', shared: [0], table: {inner: {group: 1}}}",
    "host_vars/h2.yml": "{layered: host}",
    "vars/0.yml": "{included: 'even {{ number }}', table: {inner: {even: 1}}}",
    "vars/1.yml": "{included: odd, table: {inner: {odd: 1}}}",
    "templates/note.j2": "{{ layered }} {{ red | default('-') }}",
    "filter_plugins/counting.py": """
        calls = []


        class FilterModule:
            def filters(self):
                return {"calls": lambda value: calls.append(value) or len(calls)}
        """,
}


class Generator:
    """`files`, `arguments`, `env`, `hosts`, `forks` and `mitogen` describe the run."""

    def __init__(self, seed):
        self._random = random.Random(seed)
        self._count = 0
        self._in_step = True
        self.hosts = self._random.randint(3, 4)
        self.forks = self._random.randint(1, self.hosts - 1)
        self.mitogen = self._chance(0.2)
        self.arguments = [option for option in ("--check", "--diff", "--force-handlers") if self._chance(0.15)]
        self.env = {"ANSIBLE_HASH_BEHAVIOUR": self._pick("replace", "replace", "merge")}
        self.cache = self._pick("memory", "memory", "jsonfile")
        self.files = dict(FIXED_FILES)
        self._write("site.yml", [self._play() for _ in range(2)])

    def _chance(self, probability):
        return self._random.random() < probability

    def _pick(self, *choices):
        return self._random.choice(choices)

    def _name(self, kind):
        self._count += 1
        return f"{kind}_{self._count}"

    def _write(self, name, content):
        self.files[name] = yaml.safe_dump(content, sort_keys=False, width=1000)

    def _text(self, count=2, shared=False):
        values = OWN_VALUES + (SHARED_VALUES * 2 if shared and self._in_step else ())
        return "<" + " ".join(f"{{{{ {value} }}}}" for value in self._random.sample(values, count)) + ">"

    def _play(self):
        strategy = self._pick("linear", "linear", "linear", "free", "host_pinned")
        self._in_step = strategy == "linear"
        play = {
            "name": self._name("play"),
            "hosts": "h*",
            "gather_facts": False,
            "strategy": f"mitogen_{strategy}" if self.mitogen and self._chance(0.7) else strategy,
            "handlers": [{"name": "handler", "debug": {"msg": self._text(shared=True)}}],
            "tasks": [*self._steps(3, depth=0), self._observe()],
        }
        if self._chance(0.25):
            play["serial"] = self._pick(2, "50%", [1, 3])
        if self._chance(0.25):
            play["vars_files"] = ["vars/{{ number | default(0) % 2 }}.yml"]
        if self._in_step and self._chance(0.15):
            play |= self._pick({"any_errors_fatal": True}, {"max_fail_percentage": 30})
        return play

    def _steps(self, count, depth):
        kinds = [self._observe, self._set_fact, self._set_fact, self._register, self._include_vars, self._fail]
        kinds += [self._retry, self._mutate, self._unvetted, self._target, self._group_by]
        if self._in_step:
            kinds += [self._add_host, self._delegate_fact]
        if depth < 2:
            kinds += [lambda nest=nest: nest(depth + 1) for nest in (self._block, self._include, self._role)]
        if depth == 0:
            kinds += [self._meta] * 2
        return [self._pick(*kinds)() for _ in range(count)]

    def _task(self, kind, body, mark="", loops=True):
        task = {"name": f"{self._name(kind)} {mark}".strip(), **body}
        options = [
            {"vars": {"scoped": "task {{ number }}"}},
            {"changed_when": self._pick(*CONDITIONS), "notify": "handler"},
            {"throttle": 1},
            {"no_log": "{{ number == 2 }}"},
        ]
        if "when" not in body and mark != "[unvetted]":
            options.append({"when": self._pick(*CONDITIONS)})
        if loops:
            options.append({"loop": "{{ range(number) | list }}", "loop_control": {"index_var": "at"}})
        for option in options:
            if self._chance(0.15):
                task |= option
        return task

    def _observe(self):
        task = self._task("observe", {"debug": {"msg": self._text(5, shared=True)}})
        if self._in_step and self._chance(0.2):
            task["delegate_to"] = self._pick("h1", "localhost", "h{{ number % 3 + 1 }}")
        return task

    def _set_fact(self):
        fact = self._pick({self._pick(*FACTS): self._text()}, {"table": {"inner": {self._name("key"): "{{ number }}"}}})
        task = self._task("set_fact", {"set_fact": {**fact, "cacheable": self._chance(0.4)}})
        return task | {"run_once": self._in_step and self._chance(0.2)}

    def _register(self):
        return self._task("register", {"debug": {"msg": self._text()}, "register": "last"})

    def _include_vars(self):
        return self._task("include_vars", {"include_vars": f"vars/{{{{ (number + {self._pick(0, 1)}) % 2 }}}}.yml"})

    def _fail(self):
        how = self._pick({"fail": {"msg": self._text()}}, {"debug": {"msg": "{{ nowhere }}"}})
        return self._task("fail", {**how, "when": self._pick("number == 1", "number == 3")}) | {
            "ignore_errors": self._chance(0.3)
        }

    def _retry(self):
        until = {"register": "tried", "until": "number > 1", "retries": 1, "delay": 0, "ignore_errors": True}
        return self._task("retry", {"debug": {"msg": self._text()}, **until}, loops=False)

    def _mutate(self):
        change = self._pick(
            "vars.shared.append(number)",
            "shared.append(number)",
            "vars.table.inner.update(changed=number)",
            "hostvars.h2.shared.append(number)",
            "groups.all.append('ghost')",
        )
        body = {"debug": {"msg": f"{{% set _ = {change} %}}{self._text()}"}, "ignore_errors": True}
        return self._task("mutate", body, "[any lane]")

    def _unvetted(self):
        return self._task("filter", {"debug": {"msg": "{{ number | calls }}"}}, "[unvetted]")

    def _target(self):
        if self._chance(0.7):
            return self._task("raw", {"raw": "echo {{ number }}"})
        body = {"command": "printenv WHO", "environment": {"WHO": self._text()}, "when": "number == 2"}
        return self._task("command", body, loops=False)

    def _group_by(self):
        return {"name": self._name("group_by"), "group_by": {"key": "{{ 'odd' if number is odd else 'even' }}"}}

    def _add_host(self):
        host = {"name": self._pick("late", "h2"), "groups": "added", self._pick(*FACTS): self._name("added")}
        return {"name": self._name("add_host"), "add_host": host}

    def _delegate_fact(self):
        where = {"delegate_to": self._pick("h1", "h3"), "delegate_facts": True, "when": "number == 2"}
        return {"name": self._name("delegate"), "set_fact": {self._pick(*FACTS): self._text()}, **where}

    def _meta(self):
        if self._chance(0.3):
            return {"meta": "end_host", "when": self._pick("number == 1", "number == 3")}
        together = ("clear_facts", "clear_host_errors", "refresh_inventory") if self._in_step else ()
        return {"meta": self._pick("flush_handlers", "reset_connection", *together)}

    def _block(self, depth):
        block = {"block": [*self._steps(1, depth), self._fail()], "vars": {"scoped": self._name("block")}}
        return block | {self._pick("rescue", "rescue", "always"): self._steps(1, depth)}

    def _dynamic(self, kind, body):
        task = {"name": self._name(kind), **body}
        if self._chance(0.3):
            task["when"] = self._pick(*CONDITIONS)
        if self._chance(0.2):
            task |= {"loop": [1, 2], "loop_control": {"loop_var": self._name("lap")}}
        return task

    def _include(self, depth):
        name = f"{self._name('tasks')}.yml"
        self._write(name, self._steps(2, depth))
        return self._dynamic("include", {"include_tasks": f"{{{{ playbook_dir }}}}/{name}"})

    def _role(self, depth):
        name = self._name("role")
        self._write(f"roles/{name}/tasks/main.yml", self._steps(2, depth))
        self._write(f"roles/{name}/{self._pick('defaults', 'vars')}/main.yml", {"exported": name})
        public = self._in_step and self._chance(0.5)
        return self._dynamic("role", {"include_role": {"name": name, "public": public}})

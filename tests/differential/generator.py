"""Build a playbook from a seed. Its outcome on stock Ansible must not depend on which host is faster."""

import random

import yaml

from tests.differential import generated_files, generated_variables
from tests.differential.generated_variables import NAMES

DEFAULT_SEEDS = range(203)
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
    "vars.exported | default('-')",
    "query('varnames', '^(exported|included|scoped|layered|red|green|blue)$')",
    "ansible_failed_result.msg | default('-')",
    "lookup('vars', 'number')",
    "lookup('template', 'note.j2')",
    "lookup('file', 'written/' ~ inventory_hostname ~ '.yml')",
    "edition | default('-')",
    "wanted | default('-')",
    "red | default('-') | type_debug",
    "100 | random(seed=inventory_hostname)",
    *NAMES,
    *(f"hostvars[inventory_hostname].{name}" for name in NAMES[-2:]),
    *(f"{name} | default('-')" for name in FACTS),
    *(f"hostvars[inventory_hostname].{name} | default('-')" for name in FACTS),
)
# Steady only when hosts move in step, and in a task that changes nothing.
SHARED_VALUES = (
    "ansible_play_hosts",
    "ansible_play_batch",
    "ansible_play_role_names",
    "groups.all | sort",
    "groups.odd | default([]) | sort",
    "hostvars.h1.group_names",
    "hostvars.h2.ansible_facts",
    "hostvars.h2.table",
    *(f"groups.all | select('match', 'h') | sort | map('extract', hostvars, '{name}') | list" for name in NAMES[-3:]),
    "hostvars.h3.included | default('-')",
    "hostvars.h1.last.msg | default('-')",
    *(f"groups.all | sort | map('extract', hostvars) | map(attribute='{name}', default='-') | list" for name in FACTS),
)
VAULTED_VALUES = (
    "inline_secret",
    "inline_secret | upper",
    "inline_secret | type_debug",
    "secrets",
    "secrets | to_json",
    "hostvars[inventory_hostname].inline_secret",
    "file_secret | default('-')",
    "lookup('file', 'vault.yml')",
    "lookup('template', 'secret.j2')",
)
# Keywords, and one of Jinja's globals. Ansible warns of a variable with such a name.
RESERVED = ("port", "serial", "tags", "timeout", "lipsum")
CONDITIONS = ("number is odd", "number is even", "number != 1", "number == 2", "red is defined", "green is undefined")


class Generator:
    """`files`, `arguments`, `env`, `hosts`, `forks` and `mitogen` describe the run."""

    def __init__(self, seed):
        self._random = random.Random(seed)
        # Apart, so that it changes nothing else of a seed's playbook.
        self._for_loops = random.Random(f"loops {seed}")
        self._count = 0
        self._in_step = True
        self.hosts = self._random.randint(3, 4)
        self.forks = self._random.randint(1, self.hosts - 1)
        self.mitogen = self._chance(0.2)
        self.arguments = [option for option in ("--check", "--diff", "--force-handlers") if self._chance(0.15)]
        self.env = {"ANSIBLE_HASH_BEHAVIOUR": self._pick("replace", "replace", "merge")}
        self.cache = self._pick("memory", "memory", "jsonfile")
        self.files = generated_files.ALWAYS | generated_files.written_by(self.hosts)
        # Then every job that uses any filter imports the project's, and is forked.
        self.has_own_filters = self._chance(0.2)
        self.files |= generated_files.OWN_FILTER if self.has_own_filters else {}
        # Tasks that reach other hosts' variables, which cannot be read in advance.
        self.may_leave_threads = set()
        nested = {name: generated_variables.definition(self._random, name) for name in NAMES}
        self._write("group_vars/all/nested.yml", nested | generated_variables.COUNTING)
        self._values = OWN_VALUES
        self._vaulted, self._reserved = self._chance(0.4), self._chance(0.3)
        if self._chance(0.3):
            self.env["ANSIBLE_JINJA2_NATIVE"] = "true"
        if self._vaulted:
            self.files |= generated_files.VAULTS
            self.arguments.append("--vault-password-file=password")
            self._values += VAULTED_VALUES
        if self._reserved:
            self._values += tuple(f"{name} | default('-') is string" for name in RESERVED)
            if self._chance(0.5):
                self._write("host_vars/h1.yml", self._reserved_variable())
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
        pending = [content]
        while pending:
            if isinstance(value := pending.pop(), dict):
                pending += value.values()
                if "name" in value and ("vars" in str(value) or "delegate_to" in value):
                    self.may_leave_threads.add(value["name"])
            elif isinstance(value, list):
                pending += value

    def allows(self, job):
        """Whether the job may be in a more private lane than its name says."""
        if job.lane == "persistent":
            return job.task.rpartition(" : ")[2] in self.may_leave_threads
        return self.has_own_filters and job.lane != "thread"

    def _text(self, count=2, shared=False):
        values = self._values + (SHARED_VALUES * 2 if shared and self._in_step else ())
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
        if self._chance(0.4):
            play["roles"] = [{"role": self._new_role(2)} | self._shadows() for _ in range(self._pick(1, 2, 3))]
        if self._chance(0.25):
            play["serial"] = self._pick(2, "50%", [1, 3])
        if self._chance(0.25):
            play["vars_files"] = ["vars/{{ number | default(0) % 2 }}.yml"]
        if self._chance(0.2):
            self._write(file := f"vars/{self._name('layer')}.yml", self._shadows())
            play.setdefault("vars_files", []).append(file)
        if self._vaulted and self._chance(0.3):
            play.setdefault("vars_files", []).append("vault.yml")
        if self._reserved and self._chance(0.3):
            play["vars"] = self._reserved_variable()
        if self._in_step and self._chance(0.15):
            play |= self._pick({"any_errors_fatal": True}, {"max_fail_percentage": 30})
        return play

    def _steps(self, count, depth):
        kinds = [self._observe, self._set_fact, self._set_fact, self._register, self._include_vars, self._fail]
        kinds += [self._retry, self._mutate, self._unvetted, self._target, self._group_by, self._typed_fact]
        kinds += (
            [self._shadow] * 3
            + [self._write_file]
            + [self._use_vault] * 3 * self._vaulted
            + [self._use_reserved] * 3 * self._reserved
        )
        if self._in_step:
            kinds += [self._add_host, self._delegate_fact, self._write_plugin]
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
        if "loop" in task and self._for_loops.random() < (0.9 if kind == "raw" else 0.3):
            forks = self._for_loops.choice([2, 5, "{{ number }}"])
            task["vars"] = task.get("vars", {}) | {"myelin_loop_forks": forks}
            task["name"] += "" if mark else " [process]"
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

    def _shadow(self):
        """The same text before, under and after a change to one of the variables that it may read."""
        variable, file = generated_variables.shadow(self._random), f"vars/{self._name('shadow')}.yml"
        self._write(file, variable)
        show = {"debug": {"msg": [self._text(shared=True), f"{{{{ [{', '.join(NAMES[-3:])}, counted] }}}}"]}}
        as_item = {"loop": list(generated_variables.CONSTANTS[:4]), "loop_control": {"loop_var": self._pick(*NAMES)}}
        change = self._pick({"set_fact": variable}, {"include_vars": file}, show | {"vars": variable}, show | as_item)
        named = [("before", show), ("shadow", change), ("after", show)]
        return {"block": [{"name": self._name(kind), **body} for kind, body in named]}

    def _typed_fact(self):
        value = self._pick("number", "number / 2", "[number, none]", "number | string", "number is odd", "none")
        return self._task("typed", {"set_fact": {self._pick(*FACTS): f"{{{{ {value} }}}}"}})

    def _use_vault(self):
        body = self._pick(
            {"include_vars": self._pick("vault.yml", "group_vars/all/inline.yml")},
            {"set_fact": {self._pick(*FACTS): self._pick("{{ inline_secret }}", "{{ secrets }}")}},
            {"debug": {"var": self._pick("inline_secret", "secrets")}, "register": "last"},
            {"debug": {"msg": f"{{{{ {self._pick(*VAULTED_VALUES)} }}}}"}},
        )
        return self._task("vault", body)

    def _reserved_variable(self):
        return {self._pick(*RESERVED): self._name("reserved")}

    def _use_reserved(self):
        variable, file = self._reserved_variable(), f"vars/{self._name('names')}.yml"
        self._write(file, variable)
        show = {"debug": {"msg": self._text()}}
        ways = ({"set_fact": variable}, {"include_vars": file}, show | {"vars": variable})
        return self._task("reserved", self._pick(*ways, show | {"register": next(iter(variable))}))

    def _copy(self, text, path):
        """Each host makes the whole file appear at once, so it does not matter which of them are left."""
        source = f"sources/{self._name('source')}"
        self.files[source] = text
        own = f"{source}.{{{{ number }}}}"
        command = f"cd {{{{ playbook_dir }}}} && cp {source} {own} && mv {own} {path}"
        # When each host's job in turn changes a plugin, Myelin stops replacing its workers and forks the rest.
        mark = " [any lane]" * path.endswith(".py")
        return {"name": self._name("write") + mark, "raw": command, "check_mode": False}

    def _write_file(self):
        path = "written/{{ inventory_hostname }}.yml"
        lookup = self._pick("file", "template", "unvault")
        read = self._pick(
            {"include_vars": path},
            {"debug": {"msg": f"{{{{ lookup('{lookup}', 'written/' ~ inventory_hostname ~ '.yml') }}}}"}},
        )
        write = self._copy(f"edition: {self._name('edition')} of {{{{ number }}}}", path)
        before, after = self._task("read", read), self._task("reread", read)
        for task in (before, after):
            # A loop over a template that cannot be read in advance.
            if lookup == "template" and "debug" in task and "loop" in task:
                task["name"] += " [process]"
        return {"block": [before, write, after]}

    def _write_plugin(self):
        """Whether stock finds it depends on what the controller has looked for, which is steady only in step."""
        name = self._name("late")
        kind = self._pick(*generated_files.PLUGINS)
        source, expression = (text.replace("NAME", name) for text in generated_files.PLUGINS[kind])
        self.has_own_filters |= kind != "lookup"
        use = {"debug": {"msg": expression}, "ignore_errors": True}
        before = [self._task("too_early", use, "[any lane]")] if self._chance(0.5) else []
        write = self._copy(source, f"{kind}_plugins/{name}.py")
        return {"block": [*before, write, self._task("written", use, "[any lane]")]}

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
        use = "number | calls" if "filter_plugins/counting.py" in self.files else "lookup('calls', number)"
        return self._task("own_plugin", {"debug": {"msg": f"{{{{ {use} }}}}"}}, "[unvetted]")

    def _target(self):
        if self._chance(0.7):
            return self._task("raw", self._raw())
        body = {"command": "printenv WHO", "environment": {"WHO": self._text()}, "when": "number == 2"}
        return self._task("command", body, loops=False)

    def _raw(self):
        if self._for_loops.random() < 0.3:
            return {"raw": "echo {{ number }}"}
        value = self._for_loops.choice([*self._values, *["last.stdout | default('-')"] * 10])
        body = {"raw": f"echo {{{{ item }}}} {{{{ ({value}) | string | quote }}}}", "loop": [3, 1, 2]}
        return body | self._for_loops.choice([{}, {"register": "last"}])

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

    def _shadows(self):
        """Variables that other layers may set too."""
        layer = self._name("layer")
        names = self._random.sample(("exported", "included", "scoped", "layered", *FACTS), 2)
        return dict.fromkeys(names, layer) | (generated_variables.shadow(self._random) if self._chance(0.3) else {})

    def _new_role(self, depth):
        name = self._name("role")
        self._write(f"roles/{name}/tasks/main.yml", self._steps(2, depth))
        for folder in self._pick(["defaults"], ["vars"], ["defaults", "vars"]):
            self._write(f"roles/{name}/{folder}/main.yml", {"exported": name} | self._shadows())
        if self._chance(0.3):
            self._write(
                f"roles/{(base := self._name('base'))}/{self._pick('defaults', 'vars')}/main.yml", self._shadows()
            )
            self._write(f"roles/{name}/meta/main.yml", {"dependencies": [base]})
        return name

    def _role(self, depth):
        name = self._new_role(depth)
        public = self._in_step and self._chance(0.5)
        body = {"include_role": {"name": name, "public": public}}
        if self._chance(0.5):
            option = self._pick({"type": "int"}, {"type": "int", "choices": [1, 2, 4]}, {"type": "list"})
            options = {"wanted": {**option, "required": True}, "exported": {"type": "str"}}
            self._write(f"roles/{name}/meta/argument_specs.yml", {"argument_specs": {"main": {"options": options}}})
            body["vars"] = {"wanted": "{{ number }}"}
        if self._chance(0.3):
            body["vars"] = body.get("vars", {}) | self._shadows()
        return self._dynamic("role", body)

"""One host and very many roles, most of them switched off: `generate.py FOLDER [ROLES]` writes FOLDER/site.yml."""

import json
import sys
from pathlib import Path

folder = Path(sys.argv[1])
names = [f"service{n}" for n in range(int(sys.argv[2]) if sys.argv[2:] else 100)]


def write(path, data):
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    (folder / path).write_text(json.dumps(data, indent=1))


wiring = {"domain": "example.com"}
for n, name in enumerate(names):
    defaults = {
        f"{name}_enabled": False,
        f"{name}_hostname": "",
        f"{name}_url": f"https://{{{{ {name}_hostname }}}}/{name}",
    }
    for k in range(70):
        defaults[f"{name}_option{k}"] = [
            k,
            f"text {k}",
            [f"{{{{ {name}_url }}}}/{k}"],
            f"{{{{ {name}_url }}}}?page={k}",
        ][k % 4]
    write(f"roles/{name}/defaults/main.yml", defaults)
    write(
        f"roles/{name}/tasks/main.yml",
        [
            {"name": "Install", "include_tasks": "install.yml", "when": f"{name}_enabled | bool"},
            {
                "name": "Note that it is off",
                "debug": {"msg": "off", "verbosity": 1},
                "when": f"not {name}_enabled | bool",
            },
        ],
    )
    write(
        f"roles/{name}/tasks/install.yml",
        [
            {
                "name": "Check the settings",
                "fail": {"msg": "{{ item }} is empty"},
                "when": "lookup('vars', item) == ''",
                "loop": [f"{name}_option{k}" for k in range(0, 70, 7)],
            },
            {"name": "Remember the address", "set_fact": {f"{name}_address": f"{{{{ {name}_option3 }}}}"}},
            {"name": "List what is on", "debug": {"msg": "{{ enabled_services }}"}},
        ],
    )
    wiring |= {f"{name}_enabled": n % 5 == 0, f"{name}_hostname": f"{name}.{{{{ domain }}}}"}
    wiring |= {f"{name}_option{k}": f"{{{{ {names[n // 2]}_url }}}}" for k in range(1, 40, 4)}
wiring["enabled_services"] = (
    "{{ " + " + ".join(f"([{name}_url] if {name}_enabled else [])" for name in names[:100]) + " }}"
)
write("group_vars/all.yml", wiring)
write("site.yml", [{"hosts": "all", "gather_facts": False, "roles": names}])

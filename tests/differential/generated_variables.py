"""Variables that are defined by each other, as a real project's are. Each uses only those before it."""

NAMES = tuple(f"nested{index}" for index in range(8))
CONSTANTS = (1, 1.0, True, "1", "text", None, [1], [True], {"key": 1}, {"key": {"deep": 1.0}}, {})
SOURCES = (
    "number",
    "number % 2",
    "inventory_hostname",
    "red | default('-')",
    "scoped | default('-')",
    "item | default('-')",
    "table.inner",
    "table['inner'].group | default('-')",
    "ansible_facts.green | default('-')",
    "'fixed'",
    # These two are not pure.
    "lookup('file', 'written/' ~ inventory_hostname ~ '.yml')",
    "(playbook_dir ~ '/written/' ~ inventory_hostname ~ '.yml') is file",
)
# A and B stand for sources or earlier variables.
SHAPES = (
    "{{ A }}",
    "<{{ A }}|{{ B }}>",
    "{{ [A, B] }}",
    "{{ [A] + [B, 0] }}",
    "{{ {'key': A} | combine({'other': B}) }}",
    "{{ (A) if (B) else 'neither' }}",
    "{{ (A) | type_debug }} {{ (B) | to_json }}",
    "{{ (A).key | default(B) }}",
    "{{ [A, B] | map('string') | select('search', '1') | list }}",
    "{% set all = [A] %}{% set _ = all.append(B) %}{{ all }}",
    "{% for each in [A, B] %}{{ loop.index }}={{ each }} {% endfor %}",
)
# Its value tells how often this host has rendered it.
COUNTER = "{{ lookup('pipe', 'echo >> ' ~ tally ~ '; wc -l < ' ~ tally) }}"
COUNTING = {"tally": "{{ scratch }}/tally-{{ inventory_hostname }}", "counter": COUNTER, "counted": "<{{ counter }}>"}


def definition(random, name):
    earlier = NAMES[: NAMES.index(name)]

    def text():
        first, second = (random.choice(earlier if earlier and random.random() < 0.6 else SOURCES) for _ in range(2))
        return random.choice(SHAPES).replace("A", first).replace("B", second)

    return random.choice([random.choice(CONSTANTS), text(), text(), text(), {"key": text()}, [text(), 2]])


def shadow(random):
    name = random.choice(NAMES)
    return {name: definition(random, name)}

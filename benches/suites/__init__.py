"""Each benchmark takes a `Session` and returns a `Table`. Its docstring is its line in `--help`."""

from benches.suites import (
    advice,
    cpu,
    data,
    large_file,
    loops,
    queue,
    real,
    release,
    report,
    reported,
    roles,
    units,
    waiting,
    wall,
    wide,
)

BENCHMARKS = {
    "cpu": cpu.per_job,
    "models": cpu.models,
    "wall": wall.many_hosts,
    "single": wall.single_task,
    "delegated": wall.delegated_waits,
    "loops": loops.run,
    "wide": wide.run,
    "wait": waiting.idle,
    "threads": waiting.threads,
    "thousand": waiting.thousand,
    "data": data.run,
    "reported": reported.run,
    "roles": roles.run,
    "growth": roles.growth,
    "copy": large_file.run,
    "queue": queue.run,
    "real": real.run,
    "units": units.run,
    "report": report.run,
    "advice": advice.run,
    "release": release.run,
}
DEFAULT = ["cpu", "wait", "data", "queue"]

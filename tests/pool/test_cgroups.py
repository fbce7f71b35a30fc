"""A container's limits, read from a copy of the kernel's files."""

import pytest

from ansible_myelin._pool import cgroups, limits

V1 = "5:pids:/docker/x\n4:memory:/docker/x\n3:cpu,cpuacct:/docker/x\n0::/\n"
V2 = "0::/a/b\n"
USED = {"a/memory.max": "1000", "a/memory.current": "700", "a/memory.stat": "anon 9\nactive_file 50\ninactive_file 150"}


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("", {}, (None, None, None)),
        (V2, {"a/b/cpu.max": "max 100000", "a/b/pids.max": "max", "a/b/memory.max": "max"}, (None, None, None)),
        (V2, {"a/b/cpu.max": "400000 100000", "a/cpu.max": "150000 100000"}, (2, None, None)),
        (V2, {"cpu.max": "1000 100000"}, (1, None, None)),
        (
            V2,
            {"a/b/pids.max": "50", "a/b/pids.current": "5", "a/pids.max": "99", "a/pids.current": "90"},
            (None, 9, None),
        ),
        (V2, {"a/b/memory.max": "900", **USED}, (None, None, 500)),
        ("0::/../a\n", {"../a/pids.max": "1"}, (None, None, None)),
        (V1, {"cpu,cpuacct/cpu.cfs_quota_us": "-1", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, (None, None, None)),
        (V1, {"cpu,cpuacct/cpu.cfs_quota_us": "300000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, (3, None, None)),
        (V1, {"pids/docker/x/pids.max": "20", "memory/memory.limit_in_bytes": str(2**63 - 4096)}, (None, 20, None)),
        (V1, {"memory/memory.limit_in_bytes": "900", "memory/memory.usage_in_bytes": "100"}, (None, None, 800)),
    ],
)
def test_the_tightest_of_a_group_and_its_ancestors_counts(tmp_path, groups, files, expected):
    for name, text in {"../../../proc/self/cgroup": groups, **files}.items():
        path = (tmp_path / "sys/fs/cgroup" / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert (cgroups.cpus(tmp_path), cgroups.free_tasks(tmp_path), cgroups.free_memory(tmp_path)) == expected


@pytest.mark.parametrize(
    ("tasks", "memory", "jobs", "cause"),
    [(70, None, 7, "pids.max"), (0, None, 1, "pids.max"), (70, 128 << 20, 4, "memory.max")],
)
def test_a_groups_limits_bound_the_jobs(monkeypatch, tasks, memory, jobs, cause):
    monkeypatch.setattr(cgroups, "free_tasks", lambda: tasks)
    monkeypatch.setattr(cgroups, "free_memory", lambda: memory)
    room = limits.for_jobs()
    assert room.size == jobs
    assert cause in room.cause

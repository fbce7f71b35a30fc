"""The features of the playbook language."""

import json

import pytest
import yaml

from tests.differential.harness import compare, compare_with
from tests.differential.lanes import count_problems
from tests.support.project import REPOSITORY


def test_nothing_leaks_from_job_to_job(scenario):
    stock = compare(scenario("isolation", hosts=6), "site.yml", exit_codes=[2]).stock
    assert stock.total("ok") == 61
    assert [host for host, row in stock.recap.items() if row["failures"]] == ["h6"]


def test_blocks_loops_handlers_and_batches(scenario):
    stock = compare(scenario("control"), "site.yml", exit_codes=[2]).stock
    assert stock.total("rescued") == 2
    assert "One failure ends all" in stock.stdout


def test_tags_start_at_task_and_too_many_failures(scenario):
    options = ["--tags=wanted", "--skip-tags=unwanted", "--start-at-task=Start here"]
    stock = compare(scenario("control"), "too_many.yml", *options, exit_codes=[2]).stock
    assert {host: (row["ok"], row["failures"]) for host, row in stock.recap.items()} == {"h1": (1, 0), "h2": (1, 1)}


@pytest.mark.parametrize(
    "strategies",
    [["free", "linear", "host_pinned"], ["mitogen_free", "linear", "mitogen_host_pinned", "mitogen_linear"]],
    ids=["stock", "mitogen"],
)
@pytest.mark.long
def test_strategies_mixed_in_one_playbook(scenario, strategies):
    project = scenario("strategies")
    common = {
        "hosts": "all",
        "gather_facts": False,
        "tasks": [{"import_tasks": "steps.yml"}],
        "handlers": [{"name": "done", "debug": {"var": "trail"}}],
    }
    project.write("site.yml", json.dumps([{"name": name, "strategy": name, **common} for name in strategies]))
    stock = compare(project, "site.yml", mitogen="mitogen_linear" in strategies).stock
    assert stock.results("done")["h3"]["trail"] == strategies


def test_includes_roles_and_inventory_edits(scenario):
    stock = compare(scenario("dynamic"), "site.yml").stock
    assert "green from h1" in stock.stdout


@pytest.mark.parametrize("cache", ["memory", "jsonfile"])
@pytest.mark.long
def test_meta_actions_and_fact_caches(scenario, cache):
    project = scenario("meta")
    env = {"ANSIBLE_CACHE_PLUGIN": cache, "ANSIBLE_CACHE_PLUGIN_CONNECTION": project.scratch / "facts"}
    stored = []

    def launch(**how):
        run = project.playbook("site.yml", "-i", "inventory.json", "-i", "more.ini", **how)
        stored.append({path.name: path.read_text() for path in project.scratch.glob("facts/*")})
        return run

    compare_with(project, launch, env=env)
    assert bool(stored[0]) == (cache == "jsonfile")
    assert all(each == stored[0] for each in stored)


@pytest.mark.long
def test_everyday_modules(scenario):
    for model, run in compare(scenario("modules"), "site.yml", "--diff").myelin.items():
        lane = {"pool": "persistent", "forking": "fork", "threading": "thread"}[model]
        for task in ("command", "copy", "template", "file", "stat", "package", "service", "set_fact"):
            assert run.lanes(task) == {lane: 3}
        assert run.report["process_model"] == model
        assert run.report["jobs"][lane] == sum(run.report["jobs"].values()) == len(run.jobs)


@pytest.mark.long
def test_check_and_diff_mode(scenario):
    project = scenario("modules")
    stock = compare(project, "check.yml", "--check", "--diff").stock
    assert "+h2 is number 2 of 3." in stock.stdout
    assert not list(project.scratch.iterdir())


def test_async_and_timeouts(scenario, leftovers):
    # With `poll: 0` the wrapper's watchdog outlasts its command.
    leftovers.allow("async_wrapper")
    stock = compare(scenario("remote"), "async.yml").stock
    assert stock.total("ignored") == 1


def test_vault_and_no_log(scenario):
    project = scenario("secrets")
    project.env["ANSIBLE_VAULT_PASSWORD_FILE"] = project.write("password", "open sesame")
    project.write("vaulted.yml", "from_file: hush-file")
    project.write("vaulted.txt", "hush-text")
    project.write("inline.txt", "hush-inline")
    project.run("ansible-vault", "encrypt", "vaulted.yml", "vaulted.txt", "inline.txt").expect(0)
    inline = json.dumps((project.folder / "inline.txt").read_text())
    project.write("group_vars/all.yml", f"inline: !vault {inline}")

    comparison = compare(project, "site.yml")
    for run in comparison.myelin.values():
        # Some releases print a failed `no_log` task's message themselves.
        assert run.output.count("hush-") == comparison.stock.output.count("hush-")
        for name in ("report.json", "trace.json"):
            assert "hush-" not in (run.folder / name).read_text()
    assert (project.scratch / "1").read_text() == "hush-text"


def test_files_that_change_between_tasks(scenario):
    stock = compare(scenario("files"), "site.yml").stock
    assert "old text" in stock.stdout
    assert "new text" in stock.stdout


@pytest.mark.parametrize("hash_behaviour", ["replace", "merge"])
def test_values_changed_in_place_merged_or_random(scenario, hash_behaviour):
    stock = compare(scenario("values"), "site.yml", env={"ANSIBLE_HASH_BEHAVIOUR": hash_behaviour}).stock
    assert ("from_inventory" in stock.stdout) == (hash_behaviour == "merge")


def test_a_role_with_defaults_stays_in_reused_workers_when_hashes_merge(make_project):
    project = make_project(hosts=2)
    project.write("roles/web/defaults/main.yml", "ports: {http: 80}")
    project.write("roles/web/tasks/main.yml", "- {name: Show, debug: {var: ports}}")
    project.write("site.yml", "- {hosts: all, gather_facts: false, vars: {ports: {tls: 443}}, roles: [web]}")
    stock = compare(project, "site.yml", env={"ANSIBLE_HASH_BEHAVIOUR": "merge"}).stock
    assert stock.results("web : Show")["h1"]["ports"] == {"http": 80, "tls": 443}


def test_lookups_are_evaluated_as_often(scenario):
    counts = compare(scenario("counted"), "site.yml").stock.results("Count")["h1"]["stdout"]
    assert "3 constant" in counts
    assert "3 tally" in counts


@pytest.mark.long
def test_a_large_role_stays_in_reused_workers(make_project):
    def lanes(run, model):
        wanted = {"pool": "persistent", "forking": "fork", "threading": "thread"}[model]
        enough = run.lanes()[wanted] >= 0.95 * len(run.jobs)
        return count_problems(run, model) + ([] if enough else [f"--- lanes: {run.lanes()}"])

    project = make_project(hosts=4, forks=1)
    project.copy(REPOSITORY / "benches" / "workloads")
    # Real facts hold the time, the free memory and the environment.
    defaults = {"ansible.legacy.setup": {"gather_subset": ["!all", "!min", "distribution", "platform"]}}
    plays = yaml.safe_load((project.folder / "roles.yml").read_text())
    plays[0]["module_defaults"] = defaults
    project.write("roles.yml", json.dumps(plays))
    compare(project, "roles.yml", mitogen=True, lanes=lanes)

"""Users' own plugins, which keep state: they are safe with no configuration, and fast once trusted."""

import pytest

from tests.differential.harness import compare
from tests.differential.lanes import ONE_USE, count_problems


def test_plugins_that_change_their_process(scenario):
    project = scenario("plugins")
    stock = compare(project, "site.yml", env={"PYTHONPATH": project.folder}).stock
    assert all(result["found"].startswith("call 1, None") for result in stock.results("Action [unvetted]").values())
    assert "[WARNING]: a warning from h3" in stock.warnings


def test_a_vars_plugin(scenario):
    stock = compare(scenario("vars_plugin"), "site.yml").stock
    assert stock.results("After [any lane]")["h1"]["msg"] == "new h1, new h2"


def test_a_vars_plugin_is_loaded_as_often_as_in_stock(scenario):
    project = scenario("vars_plugin")
    project.write("site.yml", "- {hosts: h1, gather_facts: false, tasks: [debug: {}]}")
    stock, myelin = (
        project.playbook("site.yml", model=model, env={"ANSIBLE_DEBUG": 1}).expect(0) for model in (None, "pool")
    )
    assert myelin.stdout.count("Loading VarsModule 'supply'") == stock.stdout.count("Loading VarsModule 'supply'") > 0


@pytest.mark.long
def test_a_lookup_and_a_module_written_during_the_run(scenario):
    project = scenario("late_code")
    collection = "collections/ansible_collections/acme/late/plugins"
    for folder in ("library", "lookup_plugins", f"{collection}/modules", f"{collection}/lookup"):
        (project.folder / folder).mkdir(parents=True)
    stock = compare(project, "site.yml", env={"PYTHONDONTWRITEBYTECODE": 1}).stock
    assert stock.results("Use the collection's lookup [any lane]")["h3"]["msg"] == "second"
    assert stock.results("Use the collection's module [process]")["h3"]["edition"] in ("first", "second")


def test_callbacks_that_change_the_controller(scenario):
    stock = compare(scenario("callbacks"), "site.yml", lanes=count_problems).stock
    assert stock.results("arguments of each host")["h3"]["msg"] == "changed for h3"
    assert stock.results("play")["h2"]["seen"].startswith("h3 manager manager host host group extra extra ")


@pytest.mark.parametrize(
    ("setting", "trusted"),
    [("echo,acme.tools.greet", {"lookup", "action"}), ("acme.*", {"filter", "action"})],
    ids=["names", "pattern"],
)
def test_trusted_plugins_keep_their_worker(scenario, setting, trusted):
    def lanes(run, model):
        wrong = [job for job in run.jobs if (job.lane in ONE_USE) == (job.task in {"built in", *trusted})]
        return count_problems(run, model) + [f"--- lane: {job}" for job in wrong]

    # These plugins keep state, so that only trust can keep their worker. The audit would rightly object.
    env = {"MYELIN_TRUSTED_PLUGINS": setting, "_MYELIN_AUDIT": None}
    for run in compare(
        scenario("trusted"), "site.yml", env=env, models=["pool", "threading"], lanes=lanes
    ).myelin.values():
        (unvetted,) = run.report["unvetted_plugins"]
        assert ("double" if "lookup" in trusted else "echo") in unvetted

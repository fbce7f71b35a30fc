"""The lane that each job must take, so that forking for everything cannot pass a comparison.

A task runs in a reused worker unless its name carries one of these marks:
  [unvetted]  it uses a plugin that is not vetted, or times out, so its process must serve no later job
  [process]   it needs a process to itself, which can be reused; so does a task named add_host or group_by
  [any lane]  only its results matter
"""

from collections import Counter

ONE_USE = {"retire", "fork"}
EVERY_LANE = {"persistent", "thread", *ONE_USE}


def allowed_lanes(task, model):
    if model == "forking":
        return {"fork"}
    if "[any lane]" in task:
        return EVERY_LANE
    if "[unvetted]" in task:
        return ONE_USE
    edits_inventory = any(action in task for action in ("add_host", "group_by"))
    return {"thread"} if model == "threading" and "[process]" not in task and not edits_inventory else {"persistent"}


def count_problems(run, model):
    """Every job that Ansible started ran exactly once under Myelin."""
    started = Counter(event["host"] for event in run.events if event["event"] == "runner_on_start")
    traced = Counter(job.host for job in run.jobs)
    return [] if started == traced else [f"--- jobs started {dict(started)}, but traced {dict(traced)}"]


def lane_problems(run, model, is_excused=lambda job: False):
    jobs = run.jobs
    unexpected = (job for job in jobs if job.lane not in allowed_lanes(job.task, model))
    wrong = Counter((job.task, job.lane) for job in unexpected if "[unvetted]" in job.task or not is_excused(job))
    problems = [
        f"--- lane: {count} job(s) of {task!r} took {lane}, not {' or '.join(sorted(allowed_lanes(task, model)))}"
        for (task, lane), count in wrong.items()
    ]
    jobs_of = Counter(job.pid for job in jobs)
    problems += [f"--- lane: {job} shared its process" for job in jobs if job.lane == "fork" and jobs_of[job.pid] > 1]
    reusable = [job.pid for job in jobs if job.lane not in ONE_USE]
    if len(reusable) >= 10 and len(set(reusable)) == len(reusable):
        problems.append(f"--- lane: none of the workers of {len(reusable)} jobs was reused")
    return count_problems(run, model) + problems

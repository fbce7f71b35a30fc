"""A worker begins and ends as stock's does."""

import pytest

from tests.reliability.tools import across, play, using

DUTIES = ("handler", "weakref", "finalizer", "thread", "child")
LEAVE = """
    import atexit, multiprocessing.util, os, signal, sys, threading, time, weakref
    from ansible.plugins.lookup import LookupBase

    def note(path):
        time.sleep(0.2)
        with open(path, "a") as file:
            file.write("x")

    def serve(path, ready):
        signal.signal(signal.SIGTERM, lambda *_: (note(path), os._exit(0)))
        os.write(ready, b".")
        time.sleep(60)

    class LookupModule(LookupBase):
        def run(self, terms, variables=None):
            duty, path = str(terms[0]), f"{variables['scratch']}/{terms[0]}"
            if duty == "handler":
                atexit.register(note, path)
            elif duty == "weakref":
                weakref.finalize(sys.modules["os"], note, path)
            elif duty == "finalizer":
                multiprocessing.util.Finalize(None, note, (path,), exitpriority=0)
            elif duty == "thread":
                threading.Thread(target=note, args=(path,)).start()
            elif duty == "child":
                reader, writer = os.pipe()
                multiprocessing.get_context("fork").Process(target=serve, args=(path, writer), daemon=True).start()
                os.read(reader, 1)
            return []
"""
CONTROLLER = """
    import atexit, multiprocessing.util, os
    from ansible.plugins.callback import CallbackBase

    def note(what):
        with open(os.environ["NOTES"], "a") as file:
            print(what, file=file)

    atexit.register(note, "handler")
    multiprocessing.util.Finalize(None, note, ("finalizer",), exitpriority=0)

    class CallbackModule(CallbackBase):
        CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "aggregate", "notes"
"""


def duties_done(make_project, **how):
    """What each next task saw, and what the controller's own handlers noted."""
    project = make_project(hosts=1)
    project.write("lookup_plugins/leave.py", LEAVE)
    project.write("callback_plugins/notes.py", CONTROLLER)
    tasks = []
    for duty in DUTIES:
        tasks.append({"debug": {"msg": f"{{{{ query('leave', '{duty}') }}}}"}})
        tasks.append({"name": duty, "debug": {"msg": f"{{{{ (scratch ~ '/{duty}') is exists }}}}"}})
    notes = project.scratch / "notes"
    how["env"] = {**how.get("env", {}), "NOTES": notes, "MYELIN_TRUSTED_PLUGINS": "leave,notes"}
    run = project.playbook(play(project, *tasks), **how).expect(0)
    return run, {duty: run.results(duty)["h1"]["msg"] for duty in DUTIES}, notes.read_text().split()


@across("pool-linear", "threading-linear", "forking-linear")
def test_what_a_job_leaves_for_the_exit_is_done_as_in_stock(make_project, way):
    if not _stock:
        _stock.extend(duties_done(make_project)[1:])
    run, seen, notes = duties_done(make_project, **using(way))
    assert [seen, notes] == _stock
    assert seen["finalizer"] and seen["thread"] and seen["child"]
    assert sorted(notes) == ["finalizer", "handler"]
    assert "forking" in way or run.lanes()["retire"] >= 3


_stock = []


@pytest.mark.timeout(90)
@across("threading-mitogen_linear")
def test_no_child_inherits_displays_lock_from_a_callbacks_thread(make_project, way):
    project = make_project(hosts=2)
    project.write(
        "callback_plugins/talker.py",
        """
        import os, threading, time
        from ansible.plugins.callback import CallbackBase
        from ansible.utils.display import Display

        is_over = threading.Event()

        def talk():
            while not is_over.is_set():
                with Display()._lock:
                    time.sleep(0.02)
                time.sleep(0.001)

        def try_lock():
            with Display()._lock, open(os.environ["NOTES"], "a") as file:
                print(os.getpid(), file=file)

        class CallbackModule(CallbackBase):
            CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "aggregate", "talker"

            def v2_playbook_on_start(self, playbook):
                self.talker = threading.Thread(target=talk, daemon=True)
                self.talker.start()
                os.register_at_fork(after_in_child=lambda: threading.Thread(target=try_lock, daemon=True).start())

            def v2_playbook_on_stats(self, stats):
                # Python's exit would freeze the thread with the lock held, and Ansible's last flush needs it.
                is_over.set()
                self.talker.join()
        """,
    )
    notes = project.scratch / "notes"
    run = project.playbook(play(project, {"raw": "sleep 0.3"}), **using(way, NOTES=notes)).expect(0)
    unlocked, workers = set(map(int, notes.read_text().split())), {job.pid for job in run.jobs}
    assert workers <= unlocked
    assert len(unlocked - workers) >= ("mitogen" in way)

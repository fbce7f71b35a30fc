use nix::sys::signal::Signal;

use super::*;

const PATIENCE: Duration = Duration::from_secs(10);

struct NoRuntime;

impl Runtime for NoRuntime {
    fn before_fork(&self) {}
    fn after_fork_in_parent(&self) {}
    fn after_fork_in_child(&self) {}
    fn freezer(&self) -> fn() {
        || ()
    }
}

fn start(prepared: Result<(), String>, body: impl FnOnce() -> i32) -> (Child, Result<(), String>) {
    let (child, mut startup) = spawn(&NoRuntime, Options::default(), || prepared, body).unwrap();
    (child, startup.outcome(PATIENCE).unwrap().unwrap())
}

fn status(child: &Child) -> Option<i32> {
    (0..100).find_map(|_| child.wait(PATIENCE / 100).unwrap())
}

// One test, because a fork copies the locks that other tests' threads hold at that moment.
#[test]
fn a_child_reports_how_it_started_and_how_it_ended() {
    let (child, started) = start(Ok(()), || 7);
    assert_eq!((started, status(&child)), (Ok(()), Some(7)));

    let (child, started) = start(Err("no disk".into()), || 0);
    assert_eq!((started, status(&child)), (Err("no disk".into()), Some(BROKEN)));

    let (child, _) = start(Ok(()), || std::panic::resume_unwind(Box::new(())));
    assert_eq!(status(&child), Some(BROKEN));

    let (child, _) = start(Ok(()), || {
        std::thread::sleep(PATIENCE);
        0
    });
    child.signal(Signal::SIGKILL);
    assert_eq!(status(&child), Some(-9));
}

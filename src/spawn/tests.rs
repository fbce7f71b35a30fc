#![expect(unsafe_code)]

use nix::sys::signal::Signal;

use super::*;

const PATIENCE: Duration = Duration::from_secs(10);

struct NoRuntime;

impl Runtime for NoRuntime {
    unsafe fn fork(&self, first: impl FnOnce()) -> io::Result<Option<Pid>> {
        // SAFETY: the caller's promise is the same.
        let forked = unsafe { process::fork() }?;
        if forked.is_none() {
            first();
        }
        Ok(forked)
    }

    fn freezer(&self) -> fn() {
        || ()
    }
}

fn start(prepared: Result<(), String>, body: impl FnOnce() -> i32) -> (Child, Outcome) {
    // SAFETY: each body below only returns, sleeps or unwinds.
    let (child, mut startup) = unsafe { spawn(&NoRuntime, Options::default(), || prepared, body) }.unwrap();
    (child, startup.outcome(PATIENCE).unwrap().unwrap())
}

fn status(child: &Child) -> Option<i32> {
    (0..100).find_map(|_| child.wait(PATIENCE / 100).unwrap())
}

// One test, because a fork copies the locks that other tests' threads hold at that moment.
#[test]
fn a_child_reports_how_it_started_and_how_it_ended() {
    let (child, started) = start(Ok(()), || 7);
    assert_eq!((started, status(&child)), (Outcome::Ready, Some(7)));

    let (child, started) = start(Err("no disk".into()), || 0);
    assert_eq!(
        (started, status(&child)),
        (Outcome::Failed("no disk".into()), Some(BROKEN))
    );

    let (child, _) = start(Ok(()), || std::panic::resume_unwind(Box::new(())));
    assert_eq!(status(&child), Some(BROKEN));

    let (child, _) = start(Ok(()), || {
        std::thread::sleep(PATIENCE);
        0
    });
    child.signal(Signal::SIGKILL);
    assert_eq!(status(&child), Some(-9));
}

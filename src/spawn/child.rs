use std::io;
use std::sync::Mutex;
use std::time::Duration;

use nix::poll::PollFlags;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpid};

use crate::lock;
use crate::sys::{fd, process};

/// The status of a child that something else in this process reaped first.
const UNKNOWN_STATUS: i32 = 255;
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// (Parent, child) for each child whose handle was dropped while it ran.
static ABANDONED: Mutex<Vec<(Pid, Pid)>> = Mutex::new(Vec::new());

pub(super) fn reap_abandoned() {
    // Never wait for this lock: a fork may have left it held for good.
    if let Ok(mut abandoned) = ABANDONED.try_lock() {
        abandoned.retain(|(parent, pid)| *parent == getpid() && process::reap(*pid) == Ok(None));
    }
}

/// A child process. It is reaped by its pid alone, since the host program has children of its own.
#[derive(Debug)]
pub struct Child {
    pid: Pid,
    parent: Pid,
    status: Mutex<Option<i32>>,
}

impl Child {
    pub(super) fn new(pid: Pid) -> Self {
        Self {
            pid,
            parent: getpid(),
            status: Mutex::new(None),
        }
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// The exit status, or the signal negated, if the child has ended.
    pub fn try_wait(&self) -> io::Result<Option<i32>> {
        if self.parent != getpid() {
            return Err(io::Error::other(
                "only the process that spawned a child can wait for it",
            ));
        }
        let mut status = lock(&self.status);
        if status.is_none() {
            *status = process::reap(self.pid).unwrap_or(Some(UNKNOWN_STATUS));
        }
        Ok(*status)
    }

    /// Waits once, for at most `timeout`.
    pub fn wait(&self, timeout: Duration) -> io::Result<Option<i32>> {
        if let Some(status) = self.try_wait()? {
            return Ok(Some(status));
        }
        match process::exit_notifier(self.pid) {
            Some(notifier) => drop(fd::wait(notifier, PollFlags::POLLIN, Some(timeout))?),
            None => std::thread::sleep(timeout.min(POLL_INTERVAL)),
        }
        self.try_wait()
    }

    /// Signals the child unless it has been reaped, when its pid could be somebody else's.
    pub fn signal(&self, signal: Signal) {
        if self.parent == getpid() && lock(&self.status).is_none() {
            let _ = kill(self.pid, signal);
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let (Ok(None), Ok(mut abandoned)) = (self.try_wait(), ABANDONED.try_lock()) {
            abandoned.push((self.parent, self.pid));
        }
    }
}

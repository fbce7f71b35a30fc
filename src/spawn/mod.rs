//! Forking children that report how they started and never outlive their parent.

mod child;
mod lifeline;
pub mod sweep;

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::Duration;

pub use child::Child;
use lifeline::Lifeline;
pub use lifeline::mark_busy;
use nix::poll::PollFlags;
use nix::unistd::Pid;

use crate::sys::{fd, process, title};

const READY: u8 = b'+';
const FAILED: u8 = b'-';
/// The exit status of a child that could not start, or that panicked.
const BROKEN: i32 = 70;

/// What the language runtime of the forking process needs done.
#[expect(unsafe_code)]
pub trait Runtime {
    /// Forks, and leaves the runtime fit for use on both sides. `first` runs in the child before the runtime
    /// does, and so before that can start a thread.
    ///
    /// # Safety
    ///
    /// As for [`process::fork`].
    unsafe fn fork(&self, first: impl FnOnce()) -> io::Result<Option<Pid>>;
    /// A function that stops the runtime from running any more of the child's code. It returns soon.
    fn freezer(&self) -> fn();
}

#[derive(Debug, Default)]
pub struct Options {
    pub title: Option<String>,
    /// Folders that the parent would remove on exit. A child that outlives it removes them.
    pub leftovers: Vec<PathBuf>,
}

/// The parent's end of the readiness handshake.
#[derive(Debug)]
pub struct Startup {
    pipe: File,
    pid: Pid,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    Ready,
    Failed(String),
    /// It ended without a word.
    Ended,
}

impl Startup {
    /// Waits once. Gives the child's word when there is one: that it is ready, or why it is not.
    pub fn outcome(&mut self, timeout: Duration) -> io::Result<Option<Outcome>> {
        let has_ended = process::has_ended(self.pid);
        if !fd::wait(&self.pipe, PollFlags::POLLIN, Some(timeout))? {
            return Ok(has_ended.then_some(Outcome::Ended));
        }
        // One write of at most PIPE_BUF bytes arrives whole. End of file may never come: see `report`.
        let mut word = [0; libc::PIPE_BUF];
        let length = self.pipe.read(&mut word)?;
        Ok(Some(match word[..length].split_first() {
            Some((&READY, _)) => Outcome::Ready,
            Some((_, reason)) => Outcome::Failed(String::from_utf8_lossy(reason).into_owned()),
            None => Outcome::Ended,
        }))
    }
}

/// Forks a child that runs `prepare`, reports to `Startup`, and exits with the status that `body` gives.
///
/// # Safety
///
/// `prepare` and `body` run in the child, and must keep to the rules of [`process::fork`] and [`title::set`].
#[expect(unsafe_code)]
pub unsafe fn spawn(
    runtime: &impl Runtime,
    options: Options,
    prepare: impl FnOnce() -> Result<(), String>,
    body: impl FnOnce() -> i32,
) -> io::Result<(Child, Startup)> {
    // SAFETY: the child never leaves this function, and the caller answers for what it runs.
    if let Some(started) = unsafe { fork(runtime, options, prepare) }? {
        return Ok(started);
    }
    // Not even a panic may return into the parent's stack.
    process::exit_now(catch_unwind(AssertUnwindSafe(body)).unwrap_or(BROKEN))
}

/// Forks a child that runs `prepare`, reports to `Startup`, and then returns `None`. If it cannot start, it exits.
///
/// # Safety
///
/// As for [`spawn`], with all that the child goes on to do in place of `body`.
#[expect(unsafe_code)]
pub unsafe fn fork(
    runtime: &impl Runtime,
    options: Options,
    prepare: impl FnOnce() -> Result<(), String>,
) -> io::Result<Option<(Child, Startup)>> {
    child::reap_abandoned();
    let (reader, writer) = io::pipe()?;
    let parent = nix::unistd::getpid();
    let set_title = || {
        if let Some(text) = &options.title {
            // SAFETY: the child has one thread so far, and the caller answers for old pointers.
            let set = || unsafe { title::set(text) };
            // A panic must not unwind into the parent's stack.
            let _ = catch_unwind(set);
        }
    };
    // SAFETY: the caller answers for what the child runs.
    if let Some(pid) = unsafe { runtime.fork(set_title) }? {
        let pipe = OwnedFd::from(reader).into();
        return Ok(Some((Child::new(pid), Startup { pipe, pid })));
    }

    let is_ready = catch_unwind(AssertUnwindSafe(|| {
        drop(reader);
        let lifeline = Lifeline::new(parent, options.leftovers, runtime.freezer()).start();
        let started = lifeline
            .map_err(|error| format!("cannot start a thread: {error}"))
            .and_then(|()| prepare());
        report(writer, &started);
        started.is_ok()
    }));
    if !is_ready.unwrap_or(false) {
        process::exit_now(BROKEN)
    }
    Ok(None)
}

/// Another thread of the parent may have forked while the pipe was open, so closing it says nothing.
fn report(mut writer: io::PipeWriter, started: &Result<(), String>) {
    let mut word = match started {
        Ok(()) => vec![READY],
        Err(reason) => [&[FAILED], reason.as_bytes()].concat(),
    };
    word.truncate(libc::PIPE_BUF);
    let _ = writer.write_all(&word);
}

#[cfg(test)]
mod tests;

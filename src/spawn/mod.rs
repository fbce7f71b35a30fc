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

use crate::sys::{fd, process, title};

const READY: u8 = b'+';
const FAILED: u8 = b'-';
/// The exit status of a child that could not start, or that panicked.
const BROKEN: i32 = 70;

/// What the language runtime of the forking process needs done.
pub trait Runtime {
    fn before_fork(&self);
    fn after_fork_in_parent(&self);
    fn after_fork_in_child(&self);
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
pub struct Startup(File);

impl Startup {
    /// Waits once. Gives the child's word when there is one: that it is ready, or why it is not.
    pub fn outcome(&mut self, timeout: Duration) -> io::Result<Option<Result<(), String>>> {
        if !fd::wait(&self.0, PollFlags::POLLIN, Some(timeout))? {
            return Ok(None);
        }
        // One write of at most PIPE_BUF bytes arrives whole. End of file may never come: see `report`.
        let mut word = [0; libc::PIPE_BUF];
        let length = self.0.read(&mut word)?;
        Ok(Some(match word[..length].split_first() {
            Some((&READY, _)) => Ok(()),
            Some((_, reason)) => Err(String::from_utf8_lossy(reason).into_owned()),
            None => Err("it ended before it was ready".into()),
        }))
    }
}

/// Forks a child that runs `prepare`, reports to `Startup`, and exits with the status that `body` gives.
pub fn spawn(
    runtime: &impl Runtime,
    options: Options,
    prepare: impl FnOnce() -> Result<(), String>,
    body: impl FnOnce() -> i32,
) -> io::Result<(Child, Startup)> {
    child::reap_abandoned();
    let (reader, writer) = io::pipe()?;
    let parent = nix::unistd::getpid();
    runtime.before_fork();
    match process::fork() {
        Ok(None) => {}
        Ok(Some(pid)) => {
            runtime.after_fork_in_parent();
            return Ok((Child::new(pid), Startup(OwnedFd::from(reader).into())));
        }
        Err(error) => {
            runtime.after_fork_in_parent();
            return Err(error);
        }
    }

    // Whatever happens from here, even a panic, the child must not return into its parent's stack.
    let status = catch_unwind(AssertUnwindSafe(|| {
        drop(reader);
        if let Some(text) = &options.title {
            title::set(text);
        }
        runtime.after_fork_in_child();
        let lifeline = Lifeline::new(parent, options.leftovers, runtime.freezer()).start();
        let started = lifeline
            .map_err(|error| format!("cannot start a thread: {error}"))
            .and_then(|()| prepare());
        report(writer, &started);
        if started.is_ok() { body() } else { BROKEN }
    }));
    process::exit_now(status.unwrap_or(BROKEN))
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

//! Descriptors: those that a child must not keep, waiting on one, and the limit on them.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use once_cell::sync::Lazy;
use rustc_hash::FxHashSet;

use crate::lock;

static PRIVATE: Lazy<Mutex<FxHashSet<RawFd>>> = Lazy::new(Mutex::default);
/// How many of our forks lie between the first process and this one.
static DEPTH: AtomicU32 = AtomicU32::new(0);

/// A descriptor that children of `Spawner` do not inherit.
///
/// A sibling that kept the controller's end of a channel would hide the controller's death.
#[derive(Debug)]
pub struct PrivateFd {
    raw: RawFd,
    depth: u32,
}

impl PrivateFd {
    pub fn new(fd: impl Into<OwnedFd>) -> Self {
        let raw = fd.into().into_raw_fd();
        lock(&PRIVATE).insert(raw);
        Self {
            raw,
            depth: DEPTH.load(Ordering::Relaxed),
        }
    }

    fn is_open(&self) -> bool {
        self.depth == DEPTH.load(Ordering::Relaxed)
    }
}

impl AsFd for PrivateFd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        assert!(self.is_open(), "a parent's descriptor was used in its child");
        // SAFETY: `self` owns `raw`, and the assertion shows that no fork has closed it.
        unsafe { BorrowedFd::borrow_raw(self.raw) }
    }
}

impl Drop for PrivateFd {
    fn drop(&mut self) {
        if self.is_open() {
            let mut private = lock(&PRIVATE);
            private.remove(&self.raw);
            // SAFETY: `self` owns `raw`, which is still open and is never used again.
            unsafe { libc::close(self.raw) };
        }
    }
}

/// Held across a fork, so that the child sees the whole set of private descriptors.
pub(super) struct ForkGuard(MutexGuard<'static, FxHashSet<RawFd>>);

impl ForkGuard {
    pub(super) fn acquire() -> Self {
        Self(lock(&PRIVATE))
    }

    /// # Safety
    /// Only in a child that has just been forked, which must not use a `BorrowedFd` from before the fork.
    pub(super) unsafe fn close_all_in_child(mut self) {
        DEPTH.fetch_add(1, Ordering::Relaxed);
        for raw in self.0.drain() {
            // SAFETY: the new depth stops each owner from using or closing its descriptor again.
            unsafe { libc::close(raw) };
        }
    }
}

/// A close-on-exec copy of a descriptor that Python owns.
///
/// # Safety
/// The caller must own `raw`, or have borrowed it, for the length of the call.
pub unsafe fn duplicate(raw: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: `fcntl` rejects a number that is not open, and touches no memory.
    let copy = Errno::result(unsafe { libc::fcntl(raw, libc::F_DUPFD_CLOEXEC, 3) })?;
    // SAFETY: the kernel has just made `copy`, so nothing else owns it.
    Ok(unsafe { std::os::fd::FromRawFd::from_raw_fd(copy) })
}

pub fn set_nonblocking(fd: impl AsFd) -> io::Result<()> {
    let flags = OFlag::from_bits_retain(fcntl(&fd, FcntlArg::F_GETFL)?);
    fcntl(&fd, FcntlArg::F_SETFL(flags | OFlag::O_NONBLOCK))?;
    Ok(())
}

pub fn raw(fd: impl AsFd) -> RawFd {
    fd.as_fd().as_raw_fd()
}

/// Waits for `events`. False means that the time ran out or a signal arrived.
pub fn wait(fd: impl AsFd, events: PollFlags, timeout: Option<Duration>) -> io::Result<bool> {
    wait_any(&mut [PollFd::new(fd.as_fd(), events)], timeout)
}

pub fn wait_any(fds: &mut [PollFd<'_>], timeout: Option<Duration>) -> io::Result<bool> {
    // Round up, or the last fraction of a millisecond becomes a busy loop.
    let timeout = timeout.map_or(PollTimeout::NONE, |time| {
        PollTimeout::try_from(time.as_nanos().div_ceil(1_000_000)).unwrap_or(PollTimeout::MAX)
    });
    match poll(fds, timeout) {
        Ok(ready) => Ok(ready > 0),
        Err(Errno::EINTR) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Raises the soft limit on open files as far as the system allows.
pub fn raise_limit() -> io::Result<()> {
    // macOS reports an infinite hard limit but refuses anything above OPEN_MAX.
    const OPEN_MAX: u64 = 10_240;
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    for wanted in [hard, OPEN_MAX.min(hard)] {
        if soft >= wanted || setrlimit(Resource::RLIMIT_NOFILE, wanted, hard).is_ok() {
            break;
        }
    }
    Ok(())
}

/// How many descriptors this process has open.
pub fn count_open() -> io::Result<u64> {
    // Since Linux 6.2 the directory's size is the count, which saves listing it.
    #[cfg(target_os = "linux")]
    if let Ok(count @ 1..) = std::fs::metadata("/proc/self/fd").map(|folder| folder.len()) {
        return Ok(count);
    }
    Ok(std::fs::read_dir("/dev/fd")?.count().saturating_sub(1) as u64)
}

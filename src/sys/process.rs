//! Forking, waiting and exiting.

use std::io;
use std::os::fd::OwnedFd;
use std::thread::{self, JoinHandle};

use nix::errno::Errno;
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::unistd::{ForkResult, Pid};

use super::fd::ForkGuard;

/// Forks. The parent gets the child's pid; the child gets `None` and loses every `PrivateFd`.
///
/// # Safety
///
/// The child has only the calling thread. It may allocate, but must not use what another thread could have
/// been changing, nor a descriptor that was borrowed from a `PrivateFd`. It must end without returning to
/// code that does not know of the fork.
pub unsafe fn fork() -> io::Result<Option<Pid>> {
    let private = ForkGuard::acquire();
    // SAFETY: the C library repairs its own locks, and the one global lock of this crate that a child
    // takes is held here. The caller answers for the rest, and for borrowed descriptors.
    unsafe {
        match nix::unistd::fork()? {
            ForkResult::Parent { child } => Ok(Some(child)),
            ForkResult::Child => {
                private.close_all_in_child();
                Ok(None)
            }
        }
    }
}

/// Ends the process without running exit handlers, which belong to the parent.
pub fn exit_now(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}

/// A descriptor that becomes readable when `pid` ends. Callers poll where the system has none.
#[cfg(target_os = "linux")]
pub fn exit_notifier(pid: Pid) -> Option<OwnedFd> {
    // SAFETY: `pidfd_open` takes two integers and touches no memory.
    let raw = unsafe { libc::syscall(libc::SYS_pidfd_open, pid.as_raw(), 0) };
    let raw = i32::try_from(raw).ok().filter(|raw| *raw >= 0)?;
    // SAFETY: the kernel has just made `raw`, so nothing else owns it.
    Some(unsafe { std::os::fd::FromRawFd::from_raw_fd(raw) })
}

#[cfg(not(target_os = "linux"))]
pub fn exit_notifier(_pid: Pid) -> Option<OwnedFd> {
    None
}

/// Whether the child has ended. It stays unreaped, so its pid cannot be reused yet.
pub fn has_ended(pid: Pid) -> bool {
    peek(libc::P_PID, pid.as_raw().cast_unsigned()).unwrap_or(true)
}

/// Whether this process has any child, running or unreaped.
pub fn has_children() -> bool {
    peek(libc::P_ALL, 0).is_ok()
}

fn peek(kind: libc::idtype_t, id: libc::id_t) -> nix::Result<bool> {
    // SAFETY: `siginfo_t` is plain data, for which all zeroes is a valid value.
    let mut info: libc::siginfo_t = unsafe { std::mem::zeroed() };
    let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: `info` is valid for the one write that `waitid` makes.
    Errno::result(unsafe { libc::waitid(kind, id, &raw mut info, flags) })?;
    Ok(info.si_signo != 0)
}

/// Reaps the child if it has ended, giving its exit status or its signal negated.
pub fn reap(pid: Pid) -> nix::Result<Option<i32>> {
    let mut status = 0;
    // SAFETY: `status` is valid for the one write that `waitpid` makes. nix's wrapper would reap a
    // child that a real-time signal ended and then lose its status.
    let found = Errno::result(unsafe { libc::waitpid(pid.as_raw(), &raw mut status, libc::WNOHANG) })?;
    Ok((found != 0).then(|| {
        if libc::WIFSIGNALED(status) {
            -libc::WTERMSIG(status)
        } else {
            libc::WEXITSTATUS(status)
        }
    }))
}

/// Makes orphaned descendants children of this process, where the system can.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    if let Err(error) = nix::sys::prctl::set_child_subreaper(true) {
        log::debug!("cannot adopt orphans: {error}");
    }
}

/// Has this process continued if it is stopped when its parent ends, where the system can.
pub fn continue_when_orphaned() {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_pdeathsig(nix::sys::signal::Signal::SIGCONT);
}

/// Starts a thread that receives no signal, so that signals still interrupt Python's main thread.
pub fn spawn_thread(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    with_signals_blocked(|| thread::Builder::new().name(name.into()).spawn(body))
}

/// A thread or a process that `start` starts keeps them blocked.
pub fn with_signals_blocked<T>(start: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let previous = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    let started = start();
    previous.thread_set_mask()?;
    started
}

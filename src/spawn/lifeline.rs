//! A thread in each child that cleans up and ends it when the parent ends.
//!
//! `PR_SET_PDEATHSIG` would not do: it fires when the forking *thread* ends, and it cleans up nothing.

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use nix::poll::PollFlags;
use nix::sys::termios::{LocalFlags, SetArg, Termios, tcgetattr, tcsetattr};
use nix::unistd::{Pid, getpid, getppid};

use super::sweep::{self, Root};
use crate::sys::fd::{self, PrivateFd};
use crate::sys::process;

const IDLE: u64 = u64::MAX;
const POLL_INTERVAL: Duration = Duration::from_millis(200);
const ORPHANED: i32 = 1;

static BUSY_SINCE: AtomicU64 = AtomicU64::new(IDLE);

/// Records when this process began its present work, as `Root::since`.
pub fn mark_busy(since: Option<u64>) {
    BUSY_SINCE.store(since.unwrap_or(IDLE), Ordering::Relaxed);
}

pub(super) struct Lifeline {
    parent: Pid,
    notifier: Option<PrivateFd>,
    leftovers: Vec<PathBuf>,
    terminal: Option<(PrivateFd, Termios)>,
    freeze: fn(),
}

impl Lifeline {
    pub(super) fn new(parent: Pid, leftovers: Vec<PathBuf>, freeze: fn()) -> Self {
        mark_busy(None);
        // A parent stops a child in order to end it, and may itself be killed halfway.
        process::continue_when_orphaned();
        let notifier = process::exit_notifier(parent).map(PrivateFd::new);
        let terminal = terminal_modes().map(|(terminal, modes)| (PrivateFd::new(terminal), modes));
        Self {
            parent,
            notifier,
            leftovers,
            terminal,
            freeze,
        }
    }

    pub(super) fn start(self) -> io::Result<()> {
        process::spawn_thread("myelin-lifeline", move || {
            self.wait_for_parent();
            self.clean_up();
            process::exit_now(ORPHANED)
        })
        .map(drop)
    }

    fn wait_for_parent(&self) {
        // Checked after the notifier was opened, so that it cannot belong to a reused pid.
        while getppid() == self.parent {
            match self
                .notifier
                .as_ref()
                .map(|notifier| fd::wait(notifier, PollFlags::POLLIN, None))
            {
                // The child's code may have closed our descriptor, so an event alone proves nothing.
                Some(Ok(true)) if getppid() != self.parent => return,
                _ => std::thread::sleep(POLL_INTERVAL),
            }
        }
    }

    fn clean_up(&self) {
        // Otherwise the child would see its command die and go on to start the next one.
        (self.freeze)();
        if let Some((terminal, modes)) = &self.terminal {
            // A prompt turns signals off. A shell's line editor does not, so its modes are left alone.
            if tcgetattr(terminal).is_ok_and(|now| !now.local_flags.contains(LocalFlags::ISIG)) {
                let _ = tcsetattr(terminal, SetArg::TCSANOW, modes);
            }
        }
        let since = Some(BUSY_SINCE.load(Ordering::Relaxed)).filter(|since| *since != IDLE);
        if since.is_some() || process::has_children() {
            sweep::end_descendants(
                &[Root {
                    pid: getpid().as_raw(),
                    since,
                }],
                false,
            );
        }
        for folder in &self.leftovers {
            // Siblings race to do the same, and one may still be writing there. The last one succeeds.
            let _ = std::fs::remove_dir_all(folder);
        }
    }
}

fn terminal_modes() -> Option<(OwnedFd, Termios)> {
    let input = Some(io::stdin()).filter(IsTerminal::is_terminal)?;
    let modes = tcgetattr(&input)
        .ok()
        .filter(|modes| modes.local_flags.contains(LocalFlags::ISIG))?;
    Some((input.as_fd().try_clone_to_owned().ok()?, modes))
}

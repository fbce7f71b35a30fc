//! Ending what a process started, and nothing else.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpid, setsid};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Child;
use crate::sys::process;
use crate::sys::process_table::{self, Entry};

/// How long a process has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_millis(700);
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// A bound on chasing processes that fork while they are being killed.
const ROUNDS: usize = 5;

/// A process whose descendants are to end. It may be dead already.
#[derive(Clone, Copy, Debug)]
pub struct Root {
    pub pid: i32,
    /// Also end orphans in the root's process group that started at this time or later.
    /// Older ones were left running on purpose by work that has finished, and so is whatever they start.
    pub since: Option<u64>,
}

/// Chooses what to end. A grandchild in a session of its own is a daemon, as are ssh's persistent masters
/// and Ansible's background jobs, and stays unless `daemons` is set.
fn select(table: &[Entry], roots: &[Root], known: &[Entry], daemons: bool) -> Vec<Entry> {
    let since: FxHashMap<i32, Option<u64>> = roots.iter().map(|root| (root.pid, root.since)).collect();
    let mut children: FxHashMap<i32, Vec<&Entry>> = FxHashMap::default();
    let groups: FxHashMap<i32, i32> = table.iter().map(|entry| (entry.pid, entry.group)).collect();
    let mut chosen = Vec::new();
    for entry in table.iter().filter(|entry| !since.contains_key(&entry.pid)) {
        children.entry(entry.parent).or_default().push(entry);
        let is_new_in_group = since
            .get(&entry.group)
            .copied()
            .flatten()
            .is_some_and(|since| entry.started >= since);
        let is_orphan = groups.get(&entry.parent) != Some(&entry.group);
        if (is_new_in_group && is_orphan)
            || since.contains_key(&entry.parent)
            || known.iter().any(|other| same(entry, other))
        {
            chosen.push(*entry);
        }
    }
    let mut seen: FxHashSet<i32> = chosen.iter().map(|entry| entry.pid).collect();
    let mut next = 0;
    while let Some(parent) = chosen.get(next).copied() {
        let descendants = children.get(&parent.pid).into_iter().flatten().copied();
        chosen.extend(
            descendants
                .filter(|child| (daemons || child.session == parent.session) && seen.insert(child.pid)),
        );
        next += 1;
    }
    chosen
}

fn choose(roots: &[Root], known: &[Entry], daemons: bool) -> Vec<Entry> {
    let table = process_table::all();
    let mut victims = select(&table, roots, known, daemons);
    if !daemons {
        spare_what_daemons_use(&table, roots, &mut victims);
    }
    victims
}

/// A process whose input comes from a later daemon works for it, as a `ProxyCommand` does for ssh's
/// persistent master. Other jobs may be using that connection.
fn spare_what_daemons_use(table: &[Entry], roots: &[Root], victims: &mut Vec<Entry>) {
    let Some(oldest) = victims.iter().map(|victim| victim.started).min() else {
        return;
    };
    let fed: FxHashSet<u64> = table
        .iter()
        .filter(|entry| entry.pid == entry.session && entry.started >= oldest)
        .filter(|entry| !victims.contains(entry) && roots.iter().all(|root| root.pid != entry.pid))
        .flat_map(|daemon| process_table::output_pipes(daemon.pid))
        .collect();
    let mut spared = FxHashSet::default();
    // Parents come before their children.
    victims.retain(|victim| {
        let is_used = spared.contains(&victim.parent)
            || process_table::input_pipe(victim.pid).is_some_and(|pipe| fed.contains(&pipe));
        if is_used {
            spared.insert(victim.pid);
        }
        !is_used
    });
}

fn same(one: &Entry, other: &Entry) -> bool {
    (one.pid, one.started) == (other.pid, other.started)
}

fn signal_all(victims: &[Entry], signal: Signal) {
    for victim in victims {
        let _ = kill(Pid::from_raw(victim.pid), signal);
    }
}

fn wait_for(victims: &mut Vec<Entry>, patience: Duration) {
    let deadline = Instant::now() + patience;
    while !victims.is_empty() && Instant::now() < deadline {
        std::thread::sleep(POLL_INTERVAL);
        victims.retain(|victim| process_table::find(victim.pid).is_some_and(|now| same(victim, &now)));
    }
}

/// Asks the roots' descendants to end, then makes them. The roots themselves are not touched.
pub fn end_descendants(roots: &[Root], daemons: bool) {
    let victims = choose(roots, &[], daemons);
    if victims.is_empty() {
        return;
    }
    let sweep = || end(victims.clone(), roots, daemons);
    if roots.iter().any(|root| root.pid == getpid().as_raw()) || !in_daemon(sweep) {
        sweep();
    }
}

/// Runs `sweep` where nothing that ends this process can cut it short. False if it may not have finished.
///
/// A victim that ignores SIGTERM and loses its parent to it is known only to the sweep that chose it. So that runs
/// as a daemon, which neither a signal to our group nor a sweep of our own descendants reaches.
fn in_daemon(sweep: impl FnOnce()) -> bool {
    in_child(|| {
        in_child(|| {
            let _ = setsid();
            sweep();
            true
        })
    })
}

#[expect(unsafe_code)]
fn in_child(work: impl FnOnce() -> bool) -> bool {
    let forked = process::with_signals_blocked(|| {
        // SAFETY: the child only allocates, forks, reads the process table and signals, and then exits.
        let Some(pid) = unsafe { process::fork() }? else {
            let is_done = catch_unwind(AssertUnwindSafe(work)).unwrap_or(false);
            process::exit_now((!is_done).into())
        };
        Ok(Child::new(pid))
    });
    let Ok(child) = forked else { return false };
    loop {
        match child.wait(GRACE) {
            Ok(None) => {}
            ended => return matches!(ended, Ok(Some(0))),
        }
    }
}

fn end(mut victims: Vec<Entry>, roots: &[Root], daemons: bool) {
    signal_all(&victims, Signal::SIGTERM);
    signal_all(&victims, Signal::SIGCONT);
    wait_for(&mut victims, GRACE);
    for _ in 0..ROUNDS {
        victims = choose(roots, &victims, daemons);
        if victims.is_empty() {
            return;
        }
        signal_all(&victims, Signal::SIGKILL);
        wait_for(&mut victims, GRACE / 10);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: [(i32, i32, i32, i32, u64); 9] = [
        (10, 5, 10, 10, 100),  // the root
        (11, 10, 10, 10, 210), // its command
        (12, 11, 12, 10, 211), // the command's child, in another group
        (13, 11, 13, 13, 212), // a daemon that the command started
        (14, 1, 10, 10, 150),  // left running by earlier work
        (15, 1, 10, 10, 220),  // orphaned by the present work
        (16, 10, 16, 16, 230), // a direct child with its own terminal
        (17, 14, 10, 10, 235), // the next step of the earlier work
        (20, 5, 20, 20, 240),  // a stranger
    ];

    fn chosen(since: Option<u64>, daemons: bool) -> Vec<i32> {
        let table = TABLE.map(|(pid, parent, group, session, started)| Entry {
            pid,
            parent,
            group,
            session,
            started,
        });
        let mut pids: Vec<i32> = select(&table, &[Root { pid: 10, since }], &[], daemons)
            .iter()
            .map(|e| e.pid)
            .collect();
        pids.sort_unstable();
        pids
    }

    #[test]
    fn daemons_and_earlier_work_stay() {
        assert_eq!(chosen(Some(200), false), [11, 12, 15, 16]);
        assert_eq!(chosen(None, false), [11, 12, 16]);
    }

    #[test]
    fn daemons_end_when_asked() {
        assert_eq!(chosen(Some(0), true), [11, 12, 13, 14, 15, 16, 17]);
    }
}

//! Who is running, and whose child each is.

use nix::unistd::{Pid, getpgid, getpid, getsid};

/// One process. `started` is on the clock of [`now`], and with `pid` it names the process for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub pid: i32,
    pub parent: i32,
    pub group: i32,
    pub session: i32,
    pub started: u64,
}

/// The fields of `/proc/PID/stat` from the third on. The second is a name that may hold any byte.
pub fn stat_fields(stat: &[u8]) -> Option<Vec<&str>> {
    let name_end = stat.iter().rposition(|byte| *byte == b')')?;
    Some(
        std::str::from_utf8(&stat[name_end + 1..])
            .ok()?
            .split_ascii_whitespace()
            .collect(),
    )
}

/// Parses `/proc/PID/stat`. A process that has ended gives `None`, reaped or not.
pub fn parse_stat(pid: i32, stat: &[u8]) -> Option<Entry> {
    let fields = stat_fields(stat)?;
    if matches!(*fields.first()?, "Z" | "X") {
        return None;
    }
    let id = |index: usize| fields.get(index)?.parse().ok();
    Some(Entry {
        pid,
        parent: id(1)?,
        group: id(2)?,
        session: id(3)?,
        started: fields.get(19)?.parse().ok()?,
    })
}

pub use platform::{find, input_pipe, now, output_pipes};

pub fn all() -> Vec<Entry> {
    platform::pids().into_iter().filter_map(find).collect()
}

/// Whether the process group or the session that this process leads has a member whose parent is in neither.
pub fn leads_orphans() -> bool {
    let me = getpid();
    // Asking for these alone costs far less than reading each entry.
    let is_member = |pid| {
        let pid = Some(Pid::from_raw(pid));
        getpgid(pid) == Ok(me) || getsid(pid) == Ok(me)
    };
    let members = platform::pids()
        .into_iter()
        .filter(|pid| *pid != me.as_raw() && is_member(*pid));
    members
        .filter_map(find)
        .any(|entry| entry.parent == 0 || !is_member(entry.parent))
}

#[cfg(target_os = "linux")]
mod platform {
    use std::fs;
    use std::path::Path;
    use std::time::Duration;

    use nix::time::ClockId;
    use nix::unistd::{SysconfVar, sysconf};

    use super::{Entry, parse_stat};

    pub fn find(pid: i32) -> Option<Entry> {
        parse_stat(pid, &fs::read(format!("/proc/{pid}/stat")).ok()?)
    }

    pub fn pids() -> Vec<i32> {
        // In a new pid namespace /proc may still be the outer one's, whose numbers mean other processes here.
        if fs::read_link("/proc/self").is_ok_and(|me| me.as_os_str() != &*std::process::id().to_string()) {
            return Vec::new();
        }
        let folders = fs::read_dir("/proc").into_iter().flatten().flatten();
        folders
            .filter_map(|folder| folder.file_name().to_str()?.parse().ok())
            .collect()
    }

    /// The pipe that is the process's standard input, if one is.
    pub fn input_pipe(pid: i32) -> Option<u64> {
        pipe_at(Path::new(&format!("/proc/{pid}/fd/0")))
    }

    /// The pipes whose writing end the process has.
    pub fn output_pipes(pid: i32) -> Vec<u64> {
        let links = fs::read_dir(format!("/proc/{pid}/fd"))
            .into_iter()
            .flatten()
            .flatten();
        links
            // A link's permissions are the mode in which the descriptor was opened.
            .filter(|link| link.metadata().is_ok_and(|link| !link.permissions().readonly()))
            .filter_map(|link| pipe_at(&link.path()))
            .collect()
    }

    fn pipe_at(link: &Path) -> Option<u64> {
        let target = fs::read_link(link).ok()?;
        target
            .to_str()?
            .strip_prefix("pipe:[")?
            .strip_suffix(']')?
            .parse()
            .ok()
    }

    /// Clock ticks since boot.
    pub fn now() -> u64 {
        let per_second = sysconf(SysconfVar::CLK_TCK)
            .ok()
            .flatten()
            .unwrap_or(100)
            .unsigned_abs();
        let uptime = ClockId::CLOCK_BOOTTIME
            .now()
            .map(Duration::from)
            .unwrap_or_default();
        uptime.as_secs() * per_second + u64::from(uptime.subsec_nanos()) * per_second / 1_000_000_000
    }
}

#[cfg(target_os = "macos")]
mod platform {
    use std::time::SystemTime;

    use nix::unistd::{Pid, getsid};

    use super::Entry;

    pub fn find(pid: i32) -> Option<Entry> {
        // SAFETY: `proc_bsdinfo` is plain data, for which all zeroes is a valid value.
        let mut info: libc::proc_bsdinfo = unsafe { std::mem::zeroed() };
        let size = i32::try_from(size_of_val(&info)).ok()?;
        // SAFETY: the call writes at most `size` bytes, which is the size of `info`.
        let written =
            unsafe { libc::proc_pidinfo(pid, libc::PROC_PIDTBSDINFO, 0, (&raw mut info).cast(), size) };
        (written == size && info.pbi_status != libc::SZOMB).then_some(Entry {
            pid,
            parent: info.pbi_ppid.cast_signed(),
            group: info.pbi_pgid.cast_signed(),
            session: getsid(Some(Pid::from_raw(pid))).ok()?.as_raw(),
            started: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
        })
    }

    pub fn pids() -> Vec<i32> {
        const PID_LIMIT: usize = 100_000;
        let mut pids = vec![0_i32; PID_LIMIT];
        let size = i32::try_from(size_of_val(pids.as_slice())).unwrap_or(0);
        // SAFETY: the call writes at most `size` bytes, which `pids` has room for.
        let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size) };
        pids.truncate(usize::try_from(count).unwrap_or(0));
        pids
    }

    pub fn input_pipe(_pid: i32) -> Option<u64> {
        None
    }

    pub fn output_pipes(_pid: i32) -> Vec<u64> {
        Vec::new()
    }

    /// Microseconds since 1970.
    pub fn now() -> u64 {
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        time.as_secs() * 1_000_000 + u64::from(time.subsec_micros())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pose_as_other_fields() {
        let stat = b"7 (a) Z 9 9 \xff) S 1 2 3 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 4242 0";
        assert_eq!(
            parse_stat(7, stat),
            Some(Entry {
                pid: 7,
                parent: 1,
                group: 2,
                session: 3,
                started: 4242
            })
        );
    }

    #[test]
    fn this_process_started_in_the_past() {
        let me = find(std::process::id().cast_signed()).unwrap();
        assert!(me.started <= now());
        assert!(all().contains(&me));
    }
}

//! The mux's Unix socket, and the handshake that Mitogen's clients expect on it.

mod doorman;
mod place;
#[cfg(test)]
mod tests;

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam::channel::{Receiver, unbounded};
use doorman::Doorman;
use nix::poll::PollFlags;
use nix::unistd::{Pid, getpid};
use place::Place;
pub use place::private_folder;

use crate::framing::u32_at;
use crate::sys::fd::{self, PrivateFd};
use crate::sys::process;

/// The mux is the root of Mitogen's tree of contexts.
pub const MUX_ID: u32 = 0;

/// A client that has finished the handshake.
#[derive(Debug)]
pub struct Client {
    pub stream: UnixStream,
    pub pid: u32,
    pub context_id: u32,
}

/// Handshakes run side by side on a thread, so a client that stalls delays nobody.
#[derive(Debug)]
pub struct Listener {
    owner: Pid,
    place: Place,
    clients: Receiver<Client>,
    /// Holds one byte for each client in `clients`. Closing it stops the thread.
    bell: PrivateFd,
    thread: Option<JoinHandle<()>>,
}

impl Listener {
    /// Listens at `path`, or in a new private folder under `temp`.
    pub fn bind(path: Option<PathBuf>, temp: &Path) -> io::Result<Self> {
        let (place, socket) = Place::bind(path, temp)?;
        let (bell, ringer) = UnixStream::pair()?;
        bell.set_nonblocking(true)?;
        let (sender, clients) = unbounded();
        let doorman = Doorman::new(socket, sender, PrivateFd::new(ringer));
        let thread = Some(process::spawn_thread("myelin-listener", move || doorman.run())?);
        Ok(Self {
            owner: getpid(),
            place,
            clients,
            bell: PrivateFd::new(bell),
            thread,
        })
    }

    pub fn path(&self) -> &Path {
        self.place.path()
    }

    /// Waits once for a client.
    pub fn accept(&self, timeout: Duration) -> io::Result<Option<Client>> {
        let rang = fd::wait(&self.bell, PollFlags::POLLIN, Some(timeout))?
            && nix::unistd::read(&self.bell, &mut [0]).is_ok();
        Ok(if rang { self.clients.try_recv().ok() } else { None })
    }
}

/// Readable while `accept` has a client to give.
impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let thread = self.thread.take();
        if self.owner == getpid() {
            let _ = nix::sys::socket::shutdown(fd::raw(&self.bell), nix::sys::socket::Shutdown::Both);
            thread.map(JoinHandle::join);
        } else {
            // The thread did not come along through the fork.
            std::mem::forget(thread);
        }
    }
}

/// What a client learns from the handshake.
#[derive(Debug, PartialEq, Eq)]
pub struct Welcome {
    pub context_id: u32,
    pub mux_id: u32,
    pub mux_pid: u32,
}

/// The client's side of the handshake.
pub fn connect(path: &Path, timeout: Duration) -> io::Result<(UnixStream, Welcome)> {
    let mut stream = UnixStream::connect(path)?;
    stream.set_read_timeout(Some(timeout))?;
    stream.write_all(&std::process::id().to_be_bytes())?;
    let mut answer = [0; 12];
    stream.read_exact(&mut answer)?;
    let [context_id, mux_id, mux_pid] = [0, 4, 8].map(|offset| u32_at(&answer, offset).unwrap_or_default());
    Ok((
        stream,
        Welcome {
            context_id,
            mux_id,
            mux_pid,
        },
    ))
}

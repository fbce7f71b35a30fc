//! The thread that accepts clients and shakes hands with them.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant};

use crossbeam::channel::Sender;
use nix::poll::{PollFd, PollFlags};
use nix::unistd::geteuid;

use super::{Client, MUX_ID};
use crate::sys::fd::{self, PrivateFd};
use crate::sys::socket::peer_uid;

/// Mitogen numbers targets from 1 upwards, so clients take the upper half and need not ask it.
const FIRST_CLIENT_ID: u32 = 1 << 31;
const HANDSHAKE_TIME: Duration = Duration::from_secs(30);
/// Stalled clients may hold this many descriptors; then the oldest goes.
const MOST_WAITING: usize = 256;
const RETRY: Duration = Duration::from_millis(50);

struct Visitor {
    stream: UnixStream,
    pid: Vec<u8>,
    deadline: Instant,
}

pub(super) struct Doorman {
    socket: UnixListener,
    clients: Sender<Client>,
    ringer: PrivateFd,
    waiting: VecDeque<Visitor>,
    next_id: u32,
}

impl Doorman {
    pub(super) fn new(socket: UnixListener, clients: Sender<Client>, ringer: PrivateFd) -> Self {
        Self {
            socket,
            clients,
            ringer,
            waiting: VecDeque::new(),
            next_id: FIRST_CLIENT_ID,
        }
    }

    pub(super) fn run(mut self) {
        while self.wait() {
            for visitor in std::mem::take(&mut self.waiting) {
                self.greet(visitor);
            }
            if self.admit().is_err() {
                // Most likely out of descriptors. The client stays in the backlog meanwhile.
                self.waiting.pop_front();
                std::thread::sleep(RETRY);
            }
        }
    }

    /// Waits for something to do. False means that the listener has closed.
    fn wait(&self) -> bool {
        let visitors = self.waiting.iter().map(|visitor| visitor.stream.as_fd());
        let sources = [self.ringer.as_fd(), self.socket.as_fd()]
            .into_iter()
            .chain(visitors);
        let mut fds: Vec<_> = sources
            .map(|source| PollFd::new(source, PollFlags::POLLIN))
            .collect();
        let timeout = self
            .waiting
            .front()
            .map(|oldest| oldest.deadline.saturating_duration_since(Instant::now()));
        if fd::wait_any(&mut fds, timeout).is_err() {
            std::thread::sleep(RETRY);
        }
        fds[0].any() != Some(true)
    }

    fn admit(&mut self) -> io::Result<()> {
        let stream = match self.socket.accept() {
            Ok((stream, _)) => stream,
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
            Err(error) => return Err(error),
        };
        if peer_uid(&stream).is_ok_and(|uid| uid == geteuid().as_raw())
            && stream.set_nonblocking(true).is_ok()
        {
            if self.waiting.len() == MOST_WAITING {
                self.waiting.pop_front();
            }
            self.greet(Visitor {
                stream,
                pid: Vec::new(),
                deadline: Instant::now() + HANDSHAKE_TIME,
            });
        }
        Ok(())
    }

    /// Takes the handshake as far as it goes: the client's pid in; its id, our id and our pid out.
    fn greet(&mut self, mut visitor: Visitor) {
        let missing = 4 - visitor.pid.len() as u64;
        let outcome = (&visitor.stream).take(missing).read_to_end(&mut visitor.pid);
        let Some(pid) = crate::framing::u32_at(&visitor.pid, 0) else {
            if outcome.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
                && Instant::now() < visitor.deadline
            {
                self.waiting.push_back(visitor);
            }
            return;
        };
        let context_id = self.next_id;
        self.next_id = context_id.checked_add(1).unwrap_or(FIRST_CLIENT_ID);
        let answer = [context_id, MUX_ID, std::process::id()].map(u32::to_be_bytes);
        if visitor.stream.write_all(answer.as_flattened()).is_ok()
            && self
                .clients
                .send(Client {
                    stream: visitor.stream,
                    pid,
                    context_id,
                })
                .is_ok()
        {
            let _ = nix::unistd::write(&self.ringer, &[0]);
        }
    }
}

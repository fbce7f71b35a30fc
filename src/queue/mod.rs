//! The result queue: one socket per writer, and one poller for all of them and for process exits.
//!
//! Processes share no lock, so a writer's death cannot block another. Nothing is read until it is asked
//! for, so a slow reader slows the writers and does not grow.

mod header;
mod inbox;
#[cfg(test)]
mod tests;

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, TryLockError};
use std::time::Duration;

pub use header::Header;
pub use inbox::Inbox;
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Registry, Token, Waker};
use nix::unistd::Pid;
use rustc_hash::FxHashMap;

use crate::framing::{Header as _, READ_SIZE, Source, Turn};
use crate::lock;
use crate::sys::fd::{self, PrivateFd};
use crate::sys::process;

const WAKER: Token = Token(0);
/// How often to look for exits where the system cannot announce them.
const EXIT_POLL: Duration = Duration::from_millis(50);

#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    Message {
        channel: u64,
        tag: u64,
        payload: Vec<u8>,
    },
    /// Nothing more will come: the writer closed, or wrote something that is no frame.
    Closed { channel: u64 },
    /// The process that `watch` tied to the channel has ended. It follows all of its messages.
    Exited { channel: u64 },
}

struct Watched {
    pid: Pid,
    notifier: Option<PrivateFd>,
}

/// Channel `n` has poller token `2n`, and its process `2n + 1`.
#[derive(Default)]
struct Channels {
    last: usize,
    open: FxHashMap<usize, Source<Header>>,
    watched: FxHashMap<usize, Watched>,
    unannounced: Vec<usize>,
    unread: Vec<usize>,
}

struct Poller {
    poll: Poll,
    events: Events,
    scratch: Vec<u8>,
}

pub struct Queue {
    registry: Registry,
    waker: Waker,
    poller: Mutex<Poller>,
    channels: Mutex<Channels>,
}

impl Queue {
    pub fn new() -> io::Result<Self> {
        let poll = Poll::new()?;
        Ok(Self {
            registry: poll.registry().try_clone()?,
            waker: Waker::new(poll.registry(), WAKER)?,
            poller: Mutex::new(Poller {
                poll,
                events: Events::with_capacity(256),
                scratch: vec![0; READ_SIZE],
            }),
            channels: Mutex::default(),
        })
    }

    /// A new channel's number, and the writer's end of it.
    pub fn open_channel(&self) -> io::Result<(u64, UnixStream)> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut channels = lock(&self.channels);
        channels.last += 1;
        let id = channels.last;
        channels.open.insert(
            id,
            Source::new(&self.registry, Token(2 * id), PrivateFd::new(ours), None)?,
        );
        Ok((id as u64, theirs))
    }

    /// Reports the end of child `pid` on `channel`. End of file would not do: a grandchild may hold the socket.
    pub fn watch(&self, channel: u64, pid: Pid) {
        let id = index(channel);
        let register = |notifier: &PrivateFd| {
            self.registry
                .register(
                    &mut SourceFd(&fd::raw(notifier)),
                    Token(2 * id + 1),
                    Interest::READABLE,
                )
                .is_ok()
        };
        let mut channels = lock(&self.channels);
        let notifier = process::exit_notifier(pid).map(PrivateFd::new).filter(register);
        if notifier.is_none() {
            channels.unannounced.push(id);
        }
        channels.watched.insert(id, Watched { pid, notifier });
    }

    /// Sends to a channel's writer without blocking. A writer that has gone shows up in `poll`, not here.
    pub fn reply(&self, channel: u64, tag: u64, payload: &[u8]) -> io::Result<()> {
        let header = Header::new(tag, payload)?.encode();
        if let Some(source) = lock(&self.channels).open.get_mut(&index(channel)) {
            let _ = source.send(&self.registry, &header, payload);
        }
        Ok(())
    }

    /// Makes the current or the next `poll` return.
    pub fn wake(&self) -> io::Result<()> {
        self.waker.wake()
    }

    /// Waits once. The batch may be empty: after a signal, a wake-up, a partial frame or the timeout.
    pub fn poll(&self, timeout: Duration) -> io::Result<Vec<Event>> {
        let mut poller = match self.poller.try_lock() {
            Ok(poller) => poller,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => {
                // Another thread is reading. Waiting for its lock would overrun this caller's timeout.
                std::thread::sleep(timeout.min(Duration::from_millis(1)));
                return Ok(Vec::new());
            }
        };
        let Poller {
            poll,
            events,
            scratch,
        } = &mut *poller;
        let timeout = lock(&self.channels).longest_wait(timeout);
        match poll.poll(events, Some(timeout)) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Ok(Vec::new()),
            other => other?,
        }

        let channels = &mut *lock(&self.channels);
        let mut ready = std::mem::take(&mut channels.unread);
        let mut exited: Vec<usize> = channels
            .unannounced
            .extract_if(.., |id| process::has_ended(channels.watched[id].pid))
            .collect();
        for event in events.iter().filter(|event| event.token() != WAKER) {
            let (id, is_exit) = (event.token().0 / 2, event.token().0 % 2 == 1);
            if is_exit {
                exited.push(id);
            } else if !ready.contains(&id) {
                ready.push(id);
            }
        }

        let mut batch = Vec::new();
        for id in ready {
            if channels.serve(id, &self.registry, scratch, &mut batch) {
                channels.unread.push(id);
            }
        }
        for id in exited {
            channels.finish(id, &self.registry, scratch, &mut batch);
        }
        Ok(batch)
    }
}

impl Channels {
    fn longest_wait(&self, timeout: Duration) -> Duration {
        match (self.unread.is_empty(), self.unannounced.is_empty()) {
            (false, _) => Duration::ZERO,
            (true, false) => timeout.min(EXIT_POLL),
            (true, true) => timeout,
        }
    }

    /// Gives a channel one turn, and says whether it has more to read.
    fn serve(&mut self, id: usize, registry: &Registry, scratch: &mut [u8], batch: &mut Vec<Event>) -> bool {
        let Some(source) = self.open.get_mut(&id) else {
            return false;
        };
        let channel = id as u64;
        let _ = source.flush(registry);
        let turn = source.read(scratch, |frame| {
            batch.push(Event::Message {
                channel,
                tag: frame.header.tag,
                payload: frame.payload,
            });
        });
        if let Turn::Ended(_) = turn {
            self.close(id, registry);
            batch.push(Event::Closed { channel });
        }
        matches!(turn, Turn::More)
    }

    /// Takes the last words of a process that has ended, then reports its end.
    fn finish(&mut self, id: usize, registry: &Registry, scratch: &mut [u8], batch: &mut Vec<Event>) {
        // Bounded, since a grandchild could go on writing. This is far more than a socket holds.
        const TURNS: usize = 64;
        let Some(watched) = self.watched.remove(&id) else {
            return;
        };
        for _ in 0..TURNS {
            if !self.serve(id, registry, scratch, batch) {
                break;
            }
        }
        self.close(id, registry);
        if let Some(notifier) = watched.notifier {
            let _ = registry.deregister(&mut SourceFd(&fd::raw(&notifier)));
        }
        batch.push(Event::Exited { channel: id as u64 });
    }

    fn close(&mut self, id: usize, registry: &Registry) {
        if let Some(source) = self.open.remove(&id) {
            source.close(registry);
        }
    }
}

fn index(channel: u64) -> usize {
    usize::try_from(channel).unwrap_or(0)
}

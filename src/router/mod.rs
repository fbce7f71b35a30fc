//! The mux's fast path: a thread that carries Mitogen's frames between workers and targets.
//!
//! It forwards only frames that pass every check. Messages for the mux itself, and anything doubtful, are
//! referred to Mitogen's router in Python, which stays the authority on routes and on errors.

mod header;
pub mod notices;
mod table;
#[cfg(test)]
mod tests;

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use header::{Header, PICKLED, RAW, UNSTATED};
use mio::{Events, Poll, Registry, Token, Waker};
use notices::Notices;
use table::{Stream, Table};

use crate::framing::{Frame, READ_SIZE, Source};
use crate::lock;
use crate::sys::fd::{self, PrivateFd};
use crate::sys::process;

const WAKER: Token = Token(usize::MAX);
const PANICKED: i32 = 70;

/// Something that Python must deal with.
#[derive(Debug, PartialEq, Eq)]
pub enum Referral {
    Frame { stream: usize, frame: Frame<Header> },
    Ended { stream: usize, error: Option<String> },
}

struct Shared {
    table: Mutex<Table>,
    registry: Registry,
    waker: Waker,
    ringer: PipeWriter,
    stopping: AtomicBool,
}

impl Shared {
    /// Works on the table, and rings the bell if that left the first referral.
    fn update<T>(&self, change: impl FnOnce(&mut Table) -> T) -> T {
        let mut table = lock(&self.table);
        let was_quiet = table.referrals.is_empty();
        let result = change(&mut table);
        if was_quiet && !table.referrals.is_empty() {
            let _ = (&self.ringer).write(&[0]);
        }
        result
    }

    fn run(&self, mut poll: Poll) {
        let (mut events, mut scratch) = (Events::with_capacity(256), vec![0; READ_SIZE]);
        let mut busy = false;
        while !self.stopping.load(Ordering::Relaxed) {
            // With every signal blocked, only a debugger or SIGSTOP can interrupt this.
            let _ = poll.poll(&mut events, busy.then_some(Duration::ZERO));
            busy = self.update(|table| {
                let mut ready = std::mem::take(&mut table.unread);
                ready.extend(events.iter().map(|event| event.token().0));
                for id in ready {
                    table.serve(id, &self.registry, &mut scratch);
                }
                table.has_work()
            });
        }
    }
}

/// A stream as Python hands it over, with whatever Python had buffered.
pub struct Handover<'a> {
    pub input: OwnedFd,
    pub output: Option<OwnedFd>,
    pub privileged: bool,
    pub contexts: &'a [u32],
    pub unparsed: &'a [u8],
    pub unsent: &'a [u8],
}

pub struct Router {
    shared: Arc<Shared>,
    bell: PipeReader,
}

impl Router {
    pub fn start() -> io::Result<Self> {
        let poll = Poll::new()?;
        let (bell, ringer) = io::pipe()?;
        fd::set_nonblocking(&bell)?;
        let shared = Arc::new(Shared {
            table: Mutex::default(),
            registry: poll.registry().try_clone()?,
            waker: Waker::new(poll.registry(), WAKER)?,
            ringer,
            stopping: AtomicBool::new(false),
        });
        let for_thread = Arc::clone(&shared);
        process::spawn_thread("myelin-router", move || {
            // Without this thread every stream would fall silent. The end of the process is noticed.
            if catch_unwind(AssertUnwindSafe(|| for_thread.run(poll))).is_err() {
                process::exit_now(PANICKED);
            }
        })?;
        Ok(Self { shared, bell })
    }

    /// Takes over a stream, under a number that the caller never uses again.
    pub fn adopt(&self, id: usize, handover: Handover<'_>) -> io::Result<()> {
        let registry = &self.shared.registry;
        self.shared.update(|table| {
            let (input, output) = (
                PrivateFd::new(handover.input),
                handover.output.map(PrivateFd::new),
            );
            let mut source = Source::new(registry, Token(id), input, output)?;
            let mut frames = Vec::new();
            source
                .decoder
                .feed(handover.unparsed, |frame| frames.push(frame))?;
            if !handover.unsent.is_empty() {
                let _ = source.send(registry, &[], handover.unsent);
            }
            let addressed = rustc_hash::FxHashSet::default();
            table.streams.insert(
                id,
                Stream {
                    source,
                    privileged: handover.privileged,
                    addressed,
                    referred: 0,
                },
            );
            table
                .routes
                .extend(handover.contexts.iter().map(|context| (*context, id)));
            for frame in frames {
                table.route(id, frame, registry);
            }
            Ok(())
        })
    }

    pub fn close(&self, id: usize) {
        let table = &mut *lock(&self.shared.table);
        if let Some(stream) = table.streams.remove(&id) {
            stream.source.close(&self.shared.registry);
        }
        table.notices.forget_stream(id);
        for (context, _) in table.routes.extract_if(|_, stream| *stream == id) {
            table.notices.forget_context(context);
        }
    }

    /// Routes a context to a stream, or nowhere.
    pub fn set_route(&self, context: u32, stream: Option<usize>) {
        let mut table = lock(&self.shared.table);
        if let Some(stream) = stream {
            table.routes.insert(context, stream);
        } else {
            table.routes.remove(&context);
            table.notices.forget_context(context);
        }
    }

    /// Writes one of the mux's own frames. A stream that has ended shows up as a referral, not here.
    pub fn send(&self, id: usize, header: &Header, payload: &[u8]) {
        if let Some(stream) = lock(&self.shared.table).streams.get_mut(&id) {
            let _ = stream.source.send(
                &self.shared.registry,
                &crate::framing::Header::encode(header),
                payload,
            );
        }
    }

    pub fn take_referrals(&self) -> Vec<Referral> {
        let mut table = lock(&self.shared.table);
        let _ = (&self.bell).read(&mut [0; 8]);
        table.referrals.drain(..).collect()
    }

    /// Says that Python has dealt with a referred frame whose payload had `length` bytes.
    pub fn acknowledge(&self, id: usize, length: usize) {
        let mut table = lock(&self.shared.table);
        if let Some(stream) = table.streams.get_mut(&id) {
            stream.referred = stream
                .referred
                .saturating_sub(<Header as crate::framing::Header>::LEN + length);
        }
        if table.unread.contains(&id) {
            let _ = self.shared.waker.wake();
        }
    }

    pub fn has_addressed(&self, id: usize, context: u32) -> bool {
        lock(&self.shared.table)
            .streams
            .get(&id)
            .is_some_and(|stream| stream.addressed.contains(&context))
    }

    pub fn unsent(&self, id: usize) -> usize {
        lock(&self.shared.table)
            .streams
            .get(&id)
            .map_or(0, |stream| stream.source.unsent())
    }

    pub fn forwarded(&self) -> u64 {
        lock(&self.shared.table).forwarded
    }

    pub fn with_notices<T>(&self, action: impl FnOnce(&mut Notices) -> T) -> T {
        action(&mut lock(&self.shared.table).notices)
    }
}

/// Readable while there are referrals.
impl AsFd for Router {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }
}

impl Drop for Router {
    fn drop(&mut self) {
        self.shared.stopping.store(true, Ordering::Relaxed);
        let _ = self.shared.waker.wake();
    }
}

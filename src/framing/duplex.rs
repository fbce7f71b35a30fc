use std::collections::VecDeque;
use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Mutex;
use std::time::Duration;

use nix::poll::PollFlags;

use super::{Decoder, Filled, Frame, Header, Outbox};
use crate::lock;
use crate::sys::fd;

const SCRATCH_SIZE: usize = 64 * 1024;

#[derive(Debug)]
struct Inbox<H> {
    decoder: Decoder<H>,
    frames: VecDeque<Frame<H>>,
    scratch: Vec<u8>,
}

/// One end of a framed socket. Threads may share it: no lock is held while one waits.
#[derive(Debug)]
pub struct Duplex<H> {
    stream: UnixStream,
    inbox: Mutex<Inbox<H>>,
    outbox: Mutex<Outbox>,
}

impl<H: Header> Duplex<H> {
    pub fn new(stream: UnixStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        let inbox = Inbox {
            decoder: Decoder::default(),
            frames: VecDeque::new(),
            scratch: Vec::new(),
        };
        Ok(Self {
            stream,
            inbox: Mutex::new(inbox),
            outbox: Mutex::default(),
        })
    }

    /// Accepts a frame without blocking. False means that `flush` has more to write.
    pub fn send(&self, header: &H, payload: &[u8]) -> io::Result<bool> {
        let mut outbox = lock(&self.outbox);
        outbox.send(&self.stream, &header.encode(), payload)?;
        Ok(outbox.is_empty())
    }

    /// Waits once for room, writes, and says whether everything has gone.
    pub fn flush(&self, timeout: Duration) -> io::Result<bool> {
        fd::wait(&self.stream, PollFlags::POLLOUT, Some(timeout))?;
        let mut outbox = lock(&self.outbox);
        outbox.flush(&self.stream)?;
        Ok(outbox.is_empty())
    }

    /// The next frame, after at most one wait. A closed peer is `UnexpectedEof`.
    pub fn receive(&self, timeout: Option<Duration>) -> io::Result<Option<Frame<H>>> {
        if let Some(frame) = lock(&self.inbox).frames.pop_front() {
            return Ok(Some(frame));
        }
        if timeout != Some(Duration::ZERO) && !fd::wait(&self.stream, PollFlags::POLLIN, timeout)? {
            return Ok(None);
        }
        let Inbox {
            decoder,
            frames,
            scratch,
        } = &mut *lock(&self.inbox);
        scratch.resize(SCRATCH_SIZE, 0);
        while frames.is_empty() {
            match decoder.fill(&self.stream, scratch, |frame| frames.push_back(frame))? {
                Filled::Bytes(_) => {}
                Filled::Nothing => break,
                Filled::End => return Err(io::ErrorKind::UnexpectedEof.into()),
            }
        }
        Ok(frames.pop_front())
    }

    /// Ends the stream for every process and thread that holds it.
    pub fn hang_up(&self) {
        let _ = self.stream.shutdown(Shutdown::Both);
    }
}

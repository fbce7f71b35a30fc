use std::io;
use std::os::fd::AsFd;

use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};

use super::{Decoder, Filled, Frame, Header, Outbox};
use crate::sys::fd::{self, PrivateFd};

/// Reads that one stream gets before the others have their turn.
const READS_PER_TURN: usize = 4;

/// How a turn at reading ended.
#[derive(Debug)]
pub enum Turn {
    Drained,
    /// The poller will not report this stream again, so the caller must come back to it.
    More,
    Ended(Option<io::Error>),
}

/// A framed stream that a poller watches. It never blocks.
#[derive(Debug)]
pub struct Source<H> {
    token: Token,
    input: PrivateFd,
    /// Set when the two directions are separate pipes.
    output: Option<PrivateFd>,
    pub decoder: Decoder<H>,
    outbox: Outbox,
    awaiting_room: bool,
}

impl<H: Header> Source<H> {
    pub fn new(
        registry: &Registry,
        token: Token,
        input: PrivateFd,
        output: Option<PrivateFd>,
    ) -> io::Result<Self> {
        fd::set_nonblocking(&input)?;
        output.as_ref().map(fd::set_nonblocking).transpose()?;
        registry.register(&mut SourceFd(&fd::raw(&input)), token, Interest::READABLE)?;
        Ok(Self {
            token,
            input,
            output,
            decoder: Decoder::default(),
            outbox: Outbox::default(),
            awaiting_room: false,
        })
    }

    pub fn read(&mut self, scratch: &mut [u8], mut emit: impl FnMut(Frame<H>)) -> Turn {
        for _ in 0..READS_PER_TURN {
            match self.decoder.fill(&self.input, scratch, &mut emit) {
                Ok(Filled::Bytes(_)) => {}
                Ok(Filled::Nothing) => return Turn::Drained,
                Ok(Filled::End) => return Turn::Ended(None),
                Err(error) => return Turn::Ended(Some(error)),
            }
        }
        Turn::More
    }

    pub fn send(&mut self, registry: &Registry, header: &[u8], payload: &[u8]) -> io::Result<()> {
        self.outbox
            .send(self.output.as_ref().unwrap_or(&self.input), header, payload)?;
        self.update_interest(registry)
    }

    pub fn flush(&mut self, registry: &Registry) -> io::Result<()> {
        self.outbox.flush(self.output.as_ref().unwrap_or(&self.input))?;
        self.update_interest(registry)
    }

    pub fn unsent(&self) -> usize {
        self.outbox.len()
    }

    /// Asks to hear of room only while there is something to write: every read by the peer makes room.
    fn update_interest(&mut self, registry: &Registry) -> io::Result<()> {
        let wanted = !self.outbox.is_empty();
        if wanted == std::mem::replace(&mut self.awaiting_room, wanted) {
            return Ok(());
        }
        match (&self.output, wanted) {
            (Some(output), true) => {
                registry.register(&mut SourceFd(&fd::raw(output)), self.token, Interest::WRITABLE)
            }
            (Some(output), false) => registry.deregister(&mut SourceFd(&fd::raw(output))),
            (None, _) => {
                let interest = if wanted {
                    Interest::READABLE | Interest::WRITABLE
                } else {
                    Interest::READABLE
                };
                registry.reregister(&mut SourceFd(&fd::raw(&self.input)), self.token, interest)
            }
        }
    }

    /// Closing is not enough: a copy that some other fork holds would keep the registration alive.
    pub fn close(self, registry: &Registry) {
        for side in self.output.iter().chain([&self.input]) {
            let _ = registry.deregister(&mut SourceFd(&fd::raw(side.as_fd())));
        }
    }
}

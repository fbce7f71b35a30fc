use std::io;
use std::os::fd::AsFd;

use nix::errno::Errno;

use super::{Frame, Header};

/// How much one read takes.
pub const READ_SIZE: usize = 256 * 1024;
/// A header alone never makes us allocate more than this.
const TRUSTED_LENGTH: usize = 4 << 20;

/// What one read found.
#[derive(Debug, PartialEq, Eq)]
pub enum Filled {
    Bytes(usize),
    Nothing,
    End,
}

/// Rebuilds frames from bytes that arrive in pieces of any size.
#[derive(Debug)]
pub struct Decoder<H> {
    header: Vec<u8>,
    frame: Option<Frame<H>>,
}

impl<H> Default for Decoder<H> {
    fn default() -> Self {
        Self {
            header: Vec::new(),
            frame: None,
        }
    }
}

impl<H: Header> Decoder<H> {
    /// Hands each frame that `bytes` completes to `emit`. After an error the stream is lost.
    pub fn feed(&mut self, mut bytes: &[u8], mut emit: impl FnMut(Frame<H>)) -> io::Result<()> {
        loop {
            let mut frame = if let Some(frame) = self.frame.take() {
                frame
            } else {
                if !top_up(&mut self.header, H::LEN, &mut bytes) {
                    return Ok(());
                }
                let header = H::parse(&self.header)?;
                self.header.clear();
                Frame {
                    payload: Vec::with_capacity(header.payload_len().min(TRUSTED_LENGTH)),
                    header,
                }
            };
            if !top_up(&mut frame.payload, frame.header.payload_len(), &mut bytes) {
                self.frame = Some(frame);
                return Ok(());
            }
            emit(frame);
        }
    }

    /// Reads once from a non-blocking descriptor into `scratch`, and decodes what came.
    pub fn fill(
        &mut self,
        fd: impl AsFd,
        scratch: &mut [u8],
        emit: impl FnMut(Frame<H>),
    ) -> io::Result<Filled> {
        loop {
            return match nix::unistd::read(&fd, scratch) {
                // A terminal whose other side has closed says EIO.
                Ok(0) | Err(Errno::ECONNRESET | Errno::EIO) => Ok(Filled::End),
                Ok(count) => self.feed(&scratch[..count], emit).map(|()| Filled::Bytes(count)),
                Err(Errno::EAGAIN) => Ok(Filled::Nothing),
                Err(Errno::EINTR) => continue,
                Err(error) => Err(error.into()),
            };
        }
    }
}

/// Moves bytes from `source` until `buffer` has `wanted`, and says whether it has.
fn top_up(buffer: &mut Vec<u8>, wanted: usize, source: &mut &[u8]) -> bool {
    let (taken, rest) = source.split_at(source.len().min(wanted - buffer.len()));
    buffer.extend_from_slice(taken);
    *source = rest;
    buffer.len() == wanted
}

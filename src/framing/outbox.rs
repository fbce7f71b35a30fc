use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::os::fd::AsFd;

use nix::errno::Errno;

/// Bytes that a non-blocking descriptor has not taken yet.
///
/// A frame is accepted whole, so an interrupted sender never leaves half of one on the stream.
#[derive(Debug, Default)]
pub struct Outbox {
    chunks: VecDeque<Vec<u8>>,
    written_of_first: usize,
    len: usize,
}

impl Outbox {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Writes what `fd` takes now and keeps the rest.
    pub fn send(&mut self, fd: impl AsFd, header: &[u8], payload: &[u8]) -> io::Result<()> {
        let mut written = if self.is_empty() {
            write(fd, &[IoSlice::new(header), IoSlice::new(payload)])?
        } else {
            0
        };
        for part in [header, payload] {
            let (sent, rest) = part.split_at(written.min(part.len()));
            written -= sent.len();
            if !rest.is_empty() {
                self.len += rest.len();
                self.chunks.push_back(rest.to_vec());
            }
        }
        Ok(())
    }

    /// Writes until nothing is left or `fd` is full.
    pub fn flush(&mut self, fd: impl AsFd) -> io::Result<()> {
        while let Some(chunk) = self.chunks.front() {
            let written = write(&fd, &[IoSlice::new(&chunk[self.written_of_first..])])?;
            if written == 0 {
                break;
            }
            self.len -= written;
            self.written_of_first += written;
            if self.written_of_first == chunk.len() {
                self.chunks.pop_front();
                self.written_of_first = 0;
            }
        }
        Ok(())
    }
}

fn write(fd: impl AsFd, parts: &[IoSlice<'_>]) -> io::Result<usize> {
    // macOS refuses a single write of 2 GiB or more.
    const LARGEST: usize = 1 << 30;
    if parts.iter().any(|part| part.len() > LARGEST) {
        return write(fd, &[IoSlice::new(&parts[0][..parts[0].len().min(LARGEST)])]);
    }
    loop {
        return match nix::sys::uio::writev(&fd, parts) {
            Err(Errno::EINTR) => continue,
            Err(Errno::EAGAIN) => Ok(0),
            other => Ok(other?),
        };
    }
}

//! Length-prefixed frames on a byte stream: shared by the result queue and by Mitogen's wire.

mod decoder;
mod duplex;
mod outbox;
mod source;
#[cfg(test)]
mod tests;

use std::io;

pub use decoder::{Decoder, Filled, READ_SIZE};
pub use duplex::Duplex;
pub use outbox::Outbox;
pub use source::{Source, Turn};

/// The fixed-size start of a frame.
pub trait Header: Sized {
    const LEN: usize;

    /// `bytes` has exactly `LEN` bytes.
    fn parse(bytes: &[u8]) -> io::Result<Self>;
    fn encode(&self) -> Vec<u8>;
    fn payload_len(&self) -> usize;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame<H> {
    pub header: H,
    pub payload: Vec<u8>,
}

/// The big-endian `u32` at `offset`, if `bytes` is long enough.
pub fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    bytes
        .get(offset..)?
        .first_chunk()
        .map(|chunk| u32::from_be_bytes(*chunk))
}

/// A payload's length as both wires carry it.
pub fn wire_length(payload: &[u8]) -> io::Result<u32> {
    u32::try_from(payload.len()).map_err(|_| {
        let size = payload.len();
        io::Error::new(
            io::ErrorKind::InvalidInput,
            format!("a message of {size} bytes is over Myelin's limit of 4 GiB"),
        )
    })
}

/// The error for a header whose first bytes are wrong.
pub(crate) fn bad_signature() -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidData,
        "a frame has the wrong signature: something else is writing to the stream",
    )
}

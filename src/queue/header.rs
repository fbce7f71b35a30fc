use std::io;

use crate::framing::{self, bad_signature, u32_at, wire_length};

const SIGNATURE: [u8; 4] = *b"MYLN";

/// Signature, length and tag. The tag tells the reader whose message it is even if it cannot be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub tag: u64,
    length: u32,
}

impl Header {
    pub fn new(tag: u64, payload: &[u8]) -> io::Result<Self> {
        Ok(Self {
            tag,
            length: wire_length(payload)?,
        })
    }
}

impl framing::Header for Header {
    const LEN: usize = 16;

    fn parse(bytes: &[u8]) -> io::Result<Self> {
        match (
            bytes.starts_with(&SIGNATURE),
            u32_at(bytes, 4),
            bytes.last_chunk(),
        ) {
            (true, Some(length), Some(tag)) => Ok(Self {
                tag: u64::from_be_bytes(*tag),
                length,
            }),
            _ => Err(bad_signature()),
        }
    }

    fn encode(&self) -> Vec<u8> {
        [
            &SIGNATURE[..],
            &self.length.to_be_bytes(),
            &self.tag.to_be_bytes(),
        ]
        .concat()
    }

    fn payload_len(&self) -> usize {
        self.length as usize
    }
}

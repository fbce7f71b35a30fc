use std::io;

use crate::framing::{self, bad_signature, u32_at, wire_length};

/// The three signatures say how the payload is encoded: unstated, pickled or raw.
pub const UNSTATED: u16 = 0x4D49;
pub const PICKLED: u16 = 0x4D4A;
pub const RAW: u16 = 0x4D4B;

/// The header of a Mitogen message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub encoding: u16,
    pub destination: u32,
    pub source: u32,
    pub authority: u32,
    pub handle: u32,
    pub reply_to: u32,
    length: u32,
}

impl Header {
    /// `address` is destination, source, authority, handle and reply handle, as on the wire.
    pub fn new(encoding: u16, address: [u32; 5], payload: &[u8]) -> io::Result<Self> {
        let [destination, source, authority, handle, reply_to] = address;
        Ok(Self {
            encoding,
            destination,
            source,
            authority,
            handle,
            reply_to,
            length: wire_length(payload)?,
        })
    }

    pub fn address(&self) -> [u32; 5] {
        [
            self.destination,
            self.source,
            self.authority,
            self.handle,
            self.reply_to,
        ]
    }
}

impl framing::Header for Header {
    const LEN: usize = 26;

    fn parse(bytes: &[u8]) -> io::Result<Self> {
        let encoding = bytes
            .first_chunk()
            .map(|signature| u16::from_be_bytes(*signature));
        let encoding = encoding
            .filter(|value| (UNSTATED..=RAW).contains(value))
            .ok_or_else(bad_signature)?;
        let [destination, source, authority, handle, reply_to, length] =
            [2, 6, 10, 14, 18, 22].map(|offset| u32_at(bytes, offset).unwrap_or_default());
        Ok(Self {
            encoding,
            destination,
            source,
            authority,
            handle,
            reply_to,
            length,
        })
    }

    fn encode(&self) -> Vec<u8> {
        let address = self.address().map(u32::to_be_bytes);
        [
            &self.encoding.to_be_bytes(),
            address.as_flattened(),
            &self.length.to_be_bytes(),
        ]
        .concat()
    }

    fn payload_len(&self) -> usize {
        self.length as usize
    }
}

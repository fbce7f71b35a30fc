//! What must hold for every kind of frame.

use std::fmt::Debug;

use myelin::framing::{Decoder, Frame, Header};

/// The frames in a stream, and whether it was sound to its end.
fn decode<'a, H: Header>(mut pieces: impl Iterator<Item = &'a [u8]>) -> (Vec<Frame<H>>, bool) {
    let (mut decoder, mut frames) = (Decoder::default(), Vec::new());
    let is_sound = pieces.all(|piece| decoder.feed(piece, |frame| frames.push(frame)).is_ok());
    (frames, is_sound)
}

/// The first byte says how to split the rest. No split may change the frames, which must encode to what was read.
pub fn check<H: Header + Debug + PartialEq>(input: &[u8]) {
    let Some((size, stream)) = input.split_first() else {
        return;
    };
    let whole = decode::<H>([stream].into_iter());
    assert_eq!(whole, decode(stream.chunks(usize::from(*size) + 1)));

    let mut rest = stream;
    for frame in whole.0 {
        assert_eq!(frame.payload.len(), frame.header.payload_len());
        let bytes = [frame.header.encode(), frame.payload].concat();
        rest = rest.strip_prefix(bytes.as_slice()).expect("a frame was invented");
    }
    if let Some(Ok(header)) = rest.get(..H::LEN).map(H::parse) {
        assert!(rest.len() < H::LEN + header.payload_len(), "a frame was lost");
    }
}

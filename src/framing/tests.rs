use std::os::unix::net::UnixStream;
use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::queue::{self, Event, Queue};
use crate::router;

fn seeded() -> Config {
    Config {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

fn payloads() -> impl Strategy<Value = Vec<Vec<u8>>> {
    vec(vec(any::<u8>(), 0..200), 0..12)
}

fn queue_frames(payloads: &[Vec<u8>]) -> Vec<Frame<queue::Header>> {
    let frame = |(payload, tag): (&Vec<u8>, u64)| Frame {
        header: queue::Header::new(tag, payload).unwrap(),
        payload: payload.clone(),
    };
    payloads.iter().zip(0..).map(frame).collect()
}

fn mitogen_frames(payloads: &[Vec<u8>]) -> Vec<Frame<router::Header>> {
    let frame = |(payload, id): (&Vec<u8>, u32)| {
        let header = router::Header::new(router::PICKLED, [id, 1, 2, 3, 4], payload).unwrap();
        Frame {
            header,
            payload: payload.clone(),
        }
    };
    payloads.iter().zip(0..).map(frame).collect()
}

fn wire<H: Header>(frames: &[Frame<H>]) -> Vec<u8> {
    frames
        .iter()
        .flat_map(|frame| [frame.header.encode(), frame.payload.clone()].concat())
        .collect()
}

fn decode<H: Header>(mut bytes: &[u8], pieces: &[usize]) -> io::Result<Vec<Frame<H>>> {
    let (mut decoder, mut frames) = (Decoder::default(), Vec::new());
    for size in pieces.iter().cycle() {
        let (piece, rest) = bytes.split_at(bytes.len().min(*size));
        decoder.feed(piece, |frame| frames.push(frame))?;
        bytes = rest;
        if bytes.is_empty() {
            break;
        }
    }
    Ok(frames)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_split_gives_the_same_frames(payloads in payloads(), pieces in vec(1..64_usize, 1..8)) {
        let frames = queue_frames(&payloads);
        prop_assert_eq!(decode(&wire(&frames), &pieces).unwrap(), frames);
        let frames = mitogen_frames(&payloads);
        prop_assert_eq!(decode(&wire(&frames), &pieces).unwrap(), frames);
    }

    #[test]
    fn truncation_gives_exactly_the_whole_frames(payloads in payloads(), cut in any::<prop::sample::Index>()) {
        let frames = queue_frames(&payloads);
        let bytes = wire(&frames);
        let kept = cut.index(bytes.len() + 1);
        let whole = (0..=frames.len()).rev().find(|count| wire(&frames[..*count]).len() <= kept).unwrap();
        prop_assert_eq!(&decode(&bytes[..kept], &[7]).unwrap(), &frames[..whole]);
    }

    #[test]
    fn rubbish_is_refused(mut bytes in vec(any::<u8>(), 26..64)) {
        bytes[0] = 0;
        prop_assert!(decode::<queue::Header>(&bytes, &[5]).is_err());
        prop_assert!(decode::<router::Header>(&bytes, &[5]).is_err());
    }

    #[test]
    fn interleaved_writers_keep_their_own_order(sent in vec(payloads(), 3), turns in vec((0..3_usize, 1..90_usize), 0..40)) {
        use std::io::Write;
        let queue = Queue::new().unwrap();
        let mut writers: Vec<(u64, UnixStream, Vec<u8>)> = sent.iter().map(|payloads| {
            let (channel, stream) = queue.open_channel().unwrap();
            (channel, stream, wire(&queue_frames(payloads)))
        }).collect();
        let mut events = Vec::new();
        for (writer, size) in turns.into_iter().chain((0..3).map(|writer| (writer, usize::MAX))) {
            let (_, stream, bytes) = &mut writers[writer];
            let piece: Vec<u8> = bytes.drain(..size.min(bytes.len())).collect();
            stream.write_all(&piece).unwrap();
            events.extend(queue.poll(Duration::ZERO).unwrap());
        }
        for ((id, ..), payloads) in writers.iter().zip(&sent) {
            let received: Vec<&Vec<u8>> = events.iter().filter_map(|event| match event {
                Event::Message { channel, payload, .. } if channel == id => Some(payload),
                _ => None,
            }).collect();
            prop_assert_eq!(received, payloads.iter().collect::<Vec<_>>());
        }
    }
}

#[test]
fn a_frame_larger_than_the_socket_buffer_arrives_whole_and_in_order() {
    let (left, right) = UnixStream::pair().unwrap();
    let (sender, receiver) = (
        Duplex::new(left).unwrap(),
        Duplex::<queue::Header>::new(right).unwrap(),
    );
    let frames = queue_frames(&[vec![7; 3 << 20], vec![8; 5]]);
    for frame in &frames {
        assert!(!sender.send(&frame.header, &frame.payload).unwrap());
    }
    let mut received = Vec::new();
    for _ in 0..10_000 {
        sender.flush(Duration::ZERO).unwrap();
        received.extend(receiver.receive(Some(Duration::ZERO)).unwrap());
    }
    assert_eq!(received, frames);
}

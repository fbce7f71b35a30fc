//! Any series of requests: an answer was posted under its key, and is about a context that is still in service.

#![no_main]

use std::collections::{HashMap, HashSet};

use myelin::router::notices::{LEASE, Notices, POST, READ, RELEASE};

#[derive(Debug, arbitrary::Arbitrary)]
enum Step {
    Raw(u8, u8, Vec<u8>),
    Post(u8, u8, Vec<u8>),
    Condemn(u8),
    ForgetContext(u8),
    ForgetStream(u8),
}

/// Few names, so that steps meet.
fn context(byte: u8) -> u32 {
    u32::from(byte % 4)
}

fn is_live(context: u32) -> bool {
    context < 3
}

fn parse_post(payload: &[u8]) -> Option<(u32, &[u8], &[u8])> {
    let (context, rest) = payload.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    let (key, notice) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    Some((u32::from_be_bytes(*context), key, notice))
}

libfuzzer_sys::fuzz_target!(|steps: Vec<Step>| {
    let mut notices = Notices::default();
    let mut posted: HashMap<Vec<u8>, (u32, Vec<u8>)> = HashMap::new();
    let mut condemned = HashSet::new();
    for step in steps {
        let (stream, handle, payload) = match step {
            Step::Raw(stream, handle, payload) => {
                let handle = [READ, LEASE, RELEASE, POST][usize::from(handle % 4)];
                (usize::from(stream % 4), handle, payload)
            }
            Step::Post(about, key, notice) => {
                let start = [context(about).to_be_bytes(), 1_u32.to_be_bytes()];
                (0, POST, [start.as_flattened(), &[key % 4], &notice].concat())
            }
            Step::Condemn(byte) => {
                notices.condemn(context(byte));
                condemned.insert(context(byte));
                posted.retain(|_, (about, _)| *about != context(byte));
                continue;
            }
            Step::ForgetContext(byte) => {
                notices.forget_context(context(byte));
                condemned.remove(&context(byte));
                posted.retain(|_, (about, _)| *about != context(byte));
                continue;
            }
            Step::ForgetStream(stream) => {
                notices.forget_stream(usize::from(stream % 4));
                continue;
            }
        };
        let answer = notices.serve(stream, handle, &payload, is_live);
        assert_eq!(answer.is_some(), matches!(handle, READ | LEASE));
        // No answer is always safe: the worker then asks the service.
        if let Some(answer) = answer.filter(|answer| !answer.is_empty()) {
            assert_eq!(Some(&answer), posted.get(&payload).map(|(_, notice)| notice));
        }
        if handle == POST
            && let Some((about, key, notice)) = parse_post(&payload)
            && is_live(about)
            && !condemned.contains(&about)
        {
            posted.insert(key.to_vec(), (about, notice.to_vec()));
        }
    }
    (0..4).for_each(|stream| notices.forget_stream(stream));
    assert!((0..4).all(|context| notices.withdraw(context) == 0));
});

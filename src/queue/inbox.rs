//! A queue's messages one at a time, for a reader that does not care which channel each came from.

use std::collections::VecDeque;
use std::io;
use std::sync::Mutex;
use std::time::Duration;

use super::{Event, Queue};
use crate::lock;

/// What has been read from the sockets and not yet handed out: at most one batch.
#[derive(Debug, Default)]
pub struct Inbox(Mutex<VecDeque<Vec<u8>>>);

impl Inbox {
    /// Waits once, and only if nothing has been read already.
    pub fn next(&self, queue: &Queue, timeout: Duration) -> io::Result<Option<Vec<u8>>> {
        if let Some(payload) = self.take() {
            return Ok(Some(payload));
        }
        let payloads = queue.poll(timeout)?.into_iter().filter_map(|event| match event {
            Event::Message { payload, .. } => Some(payload),
            _ => None,
        });
        lock(&self.0).extend(payloads);
        Ok(self.take())
    }

    pub fn take(&self) -> Option<Vec<u8>> {
        lock(&self.0).pop_front()
    }

    pub fn put_back(&self, payload: Vec<u8>) {
        lock(&self.0).push_front(payload);
    }
}

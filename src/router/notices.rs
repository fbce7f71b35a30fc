//! Answers that one worker got from the mux's services, posted for the others.
//!
//! Every notice is about one context and goes when that context does. A worker that takes a notice holds a
//! lease on its context, which stands in for the reference that the service would have counted.

use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::HashMap;

use crate::framing::u32_at;

/// Payload: key. Answer: the notice, or nothing.
pub const READ: u32 = 201;
/// As `READ`, and leases the notice's context.
pub const LEASE: u32 = 202;
/// Payload: context id.
pub const RELEASE: u32 = 203;
/// Payload: context id, key length, key, notice.
pub const POST: u32 = 204;

#[derive(Debug, Default)]
pub struct Notices {
    by_key: HashMap<Vec<u8>, (u32, Vec<u8>)>,
    keys_by_context: FxHashMap<u32, Vec<Vec<u8>>>,
    /// Contexts that are shutting down, about which a late notice must not be posted.
    condemned: FxHashSet<u32>,
    leases_by_stream: FxHashMap<usize, Vec<u32>>,
}

impl Notices {
    /// Serves one request from `stream`, giving the answer if the request has one.
    pub fn serve(
        &mut self,
        stream: usize,
        handle: u32,
        payload: &[u8],
        is_live: impl Fn(u32) -> bool,
    ) -> Option<Vec<u8>> {
        match handle {
            READ | LEASE => {
                let Some((context, notice)) = self.by_key.get(payload) else {
                    return Some(Vec::new());
                };
                if handle == LEASE {
                    self.leases_by_stream.entry(stream).or_default().push(*context);
                }
                return Some(notice.clone());
            }
            RELEASE => {
                let (context, leases) = (u32_at(payload, 0)?, self.leases_by_stream.get_mut(&stream)?);
                leases.swap_remove(leases.iter().position(|leased| *leased == context)?);
            }
            _ => {
                let context = u32_at(payload, 0).filter(|id| is_live(*id) && !self.condemned.contains(id))?;
                let (key, notice) = payload.get(8..)?.split_at_checked(u32_at(payload, 4)? as usize)?;
                if self
                    .by_key
                    .insert(key.to_vec(), (context, notice.to_vec()))
                    .is_none_or(|old| old.0 != context)
                {
                    self.keys_by_context
                        .entry(context)
                        .or_default()
                        .push(key.to_vec());
                }
            }
        }
        None
    }

    /// Takes down a context's notices, so that no new lease starts, and counts the leases that remain.
    pub fn withdraw(&mut self, context: u32) -> usize {
        for key in self.keys_by_context.remove(&context).into_iter().flatten() {
            self.by_key.remove(&key);
        }
        self.leases_by_stream
            .values()
            .flatten()
            .filter(|leased| **leased == context)
            .count()
    }

    pub fn condemn(&mut self, context: u32) {
        self.withdraw(context);
        self.condemned.insert(context);
    }

    /// The context has gone for good.
    pub fn forget_context(&mut self, context: u32) {
        self.withdraw(context);
        self.condemned.remove(&context);
    }

    /// A worker that dies gives up its leases.
    pub fn forget_stream(&mut self, stream: usize) {
        self.leases_by_stream.remove(&stream);
    }
}

//! The routing decision for one frame.

use std::collections::VecDeque;

use mio::Registry;
use rustc_hash::{FxHashMap, FxHashSet};

use super::notices::{self, Notices};
use super::{Header, RAW, Referral};
use crate::framing::{Frame, Header as _, Source, Turn};
use crate::listener::MUX_ID;

/// A stream is not read while Python has this much of its traffic to get through.
const MOST_REFERRED: usize = 16 << 20;
/// In `reply_to`: the frame says that its sender has gone, and its payload is only the reason.
const DEAD: u32 = 999;

pub(super) struct Stream {
    pub source: Source<Header>,
    /// A worker's stream. It speaks with the mux's authority, which a target never does.
    pub privileged: bool,
    /// Every context that this stream has addressed: it must hear when one of them goes.
    pub addressed: FxHashSet<u32>,
    /// Bytes referred to Python and not yet acknowledged. Later frames must not overtake them.
    pub referred: usize,
}

#[derive(Default)]
pub(super) struct Table {
    pub streams: FxHashMap<usize, Stream>,
    pub routes: FxHashMap<u32, usize>,
    pub notices: Notices,
    pub referrals: VecDeque<Referral>,
    /// Streams that may have more to read than the poller will report.
    pub unread: FxHashSet<usize>,
    pub forwarded: u64,
}

impl Table {
    pub fn has_work(&self) -> bool {
        self.unread.iter().any(|id| {
            self.streams
                .get(id)
                .is_none_or(|stream| stream.referred < MOST_REFERRED)
        })
    }

    /// Gives one stream a turn at writing and reading.
    pub fn serve(&mut self, id: usize, registry: &Registry, scratch: &mut [u8]) {
        let Some(stream) = self.streams.get_mut(&id) else {
            return;
        };
        // A failed write is not reported: the peer's last frames are read first, and then its end.
        let _ = stream.source.flush(registry);
        let mut frames = Vec::new();
        let turn = if stream.referred < MOST_REFERRED {
            stream.source.read(scratch, |frame| frames.push(frame))
        } else {
            Turn::More
        };
        for frame in frames {
            self.route(id, frame, registry);
        }
        match turn {
            Turn::Drained => {}
            Turn::More => drop(self.unread.insert(id)),
            Turn::Ended(error) => self.referrals.push_back(Referral::Ended {
                stream: id,
                error: error.map(|e| e.to_string()),
            }),
        }
    }

    /// Forwards what is plainly in order. The rest goes to Mitogen's own router, which knows how to refuse it.
    pub fn route(&mut self, from: usize, mut frame: Frame<Header>, registry: &Registry) {
        let header = frame.header;
        let genuine = [header.source, header.authority]
            .iter()
            .all(|id| self.routes.get(id) == Some(&from));
        let to = self.routes.get(&header.destination).copied();
        let to_privileged = to
            .and_then(|to| self.streams.get(&to))
            .map(|stream| stream.privileged);
        let Some(stream) = self.streams.get_mut(&from) else {
            return;
        };

        let for_notices =
            header.destination == MUX_ID && (notices::READ..=notices::POST).contains(&header.handle);
        if genuine && stream.privileged && for_notices && header.reply_to != DEAD {
            let is_live = |id| id == MUX_ID || self.routes.contains_key(&id);
            if let Some(answer) = self.notices.serve(from, header.handle, &frame.payload, is_live)
                && let Ok(reply) =
                    Header::new(RAW, [header.source, MUX_ID, MUX_ID, header.reply_to, 0], &answer)
            {
                let _ = stream.source.send(registry, &reply.encode(), &answer);
            }
            return;
        }

        let allowed = to_privileged.is_some_and(|to_privileged| to_privileged || stream.privileged);
        if !(genuine && allowed && stream.referred == 0) {
            stream.referred += Header::LEN + frame.payload.len();
            self.referrals.push_back(Referral::Frame { stream: from, frame });
            return;
        }
        stream.addressed.insert(header.destination);
        if stream.privileged {
            frame.header.authority = MUX_ID;
        }
        if let Some(out) = to.and_then(|to| self.streams.get_mut(&to)) {
            let _ = out.source.send(registry, &frame.header.encode(), &frame.payload);
            self.forwarded += 1;
        }
    }
}

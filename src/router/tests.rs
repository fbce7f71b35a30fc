use std::os::unix::net::UnixStream;

use nix::poll::PollFlags;

use super::*;
use crate::framing::Duplex;

const PATIENCE: Option<Duration> = Some(Duration::from_secs(5));
const WORKER: u32 = 100;
const TARGET: u32 = 1;
const OTHER_TARGET: u32 = 2;

struct Peer(Duplex<Header>);

impl Peer {
    fn join(router: &Router, context: u32) -> Self {
        let (ours, theirs) = UnixStream::pair().unwrap();
        let handover = Handover {
            input: theirs.into(),
            output: None,
            privileged: context == WORKER,
            contexts: &[context],
            unparsed: &[],
            unsent: &[],
        };
        router.adopt(context as usize, handover).unwrap();
        Self(Duplex::new(ours).unwrap())
    }

    fn send(&self, address: [u32; 5], payload: &[u8]) {
        assert!(
            self.0
                .send(&Header::new(RAW, address, payload).unwrap(), payload)
                .unwrap()
        );
    }

    fn receive(&self) -> ([u32; 5], Vec<u8>) {
        let frame = self.0.receive(PATIENCE).unwrap().unwrap();
        (frame.header.address(), frame.payload)
    }

    fn ask(&self, handle: u32, key: &[u8]) -> Vec<u8> {
        self.send([0, WORKER, WORKER, handle, 1000], key);
        self.receive().1
    }
}

fn referred(router: &Router) -> Vec<[u32; 5]> {
    assert!(fd::wait(router, PollFlags::POLLIN, PATIENCE).unwrap());
    let address = |referral| match referral {
        Referral::Frame { frame, .. } => frame.header.address(),
        Referral::Ended { .. } => [0; 5],
    };
    router.take_referrals().into_iter().map(address).collect()
}

#[test]
fn a_worker_speaks_with_the_authority_of_the_mux_and_a_target_does_not() {
    let router = Router::start().unwrap();
    let (worker, target) = (Peer::join(&router, WORKER), Peer::join(&router, TARGET));
    worker.send([TARGET, WORKER, WORKER, 101, 1000], b"call");
    assert_eq!(
        target.receive(),
        ([TARGET, WORKER, 0, 101, 1000], b"call".to_vec())
    );
    target.send([WORKER, TARGET, TARGET, 1000, 0], b"reply");
    assert_eq!(
        worker.receive(),
        ([WORKER, TARGET, TARGET, 1000, 0], b"reply".to_vec())
    );
    assert!(router.has_addressed(WORKER as usize, TARGET));
    assert_eq!(router.forwarded(), 2);
}

#[test]
fn nothing_doubtful_is_forwarded() {
    let router = Router::start().unwrap();
    let (_worker, target, _other) = (
        Peer::join(&router, WORKER),
        Peer::join(&router, TARGET),
        Peer::join(&router, OTHER_TARGET),
    );
    for address in [
        [WORKER, TARGET, 0, 1000, 0],
        [WORKER, OTHER_TARGET, TARGET, 1000, 0],
        [OTHER_TARGET, TARGET, TARGET, 101, 0],
        [77, TARGET, TARGET, 101, 1000],
        [0, TARGET, TARGET, notices::READ, 1000],
    ] {
        target.send(address, b"");
        assert_eq!(referred(&router), [address]);
        router.acknowledge(TARGET as usize, 0);
    }
    assert_eq!(router.forwarded(), 0);
}

#[test]
fn a_frame_does_not_overtake_one_that_python_still_has() {
    let router = Router::start().unwrap();
    let (_worker, target) = (Peer::join(&router, WORKER), Peer::join(&router, TARGET));
    for address in [[0, TARGET, TARGET, 103, 0], [WORKER, TARGET, TARGET, 1000, 0]] {
        target.send(address, b"");
        assert_eq!(referred(&router), [address]);
    }
}

#[test]
fn notices_and_leases_go_with_their_context_and_their_worker() {
    let router = Router::start().unwrap();
    let (worker, _target) = (Peer::join(&router, WORKER), Peer::join(&router, TARGET));
    let post = || {
        worker.send(
            [0, WORKER, WORKER, notices::POST, 0],
            b"\0\0\0\x01\0\0\0\x03keyanswer",
        );
    };
    assert_eq!(worker.ask(notices::READ, b"key"), b"");
    post();
    assert_eq!(worker.ask(notices::LEASE, b"key"), b"answer");
    assert_eq!(router.with_notices(|notices| notices.withdraw(TARGET)), 1);

    router.with_notices(|notices| notices.condemn(TARGET));
    post();
    assert_eq!(worker.ask(notices::READ, b"key"), b"");
    router.close(WORKER as usize);
    assert_eq!(router.with_notices(|notices| notices.withdraw(TARGET)), 0);
}

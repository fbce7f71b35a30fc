//! Whatever one client sends, in whatever pieces, it is greeted only after four bytes, and the next client is served.

#![no_main]

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use myelin::listener::{Listener, connect};

const PATIENCE: Duration = Duration::from_secs(30);

libfuzzer_sys::fuzz_target!(|pieces: Vec<Vec<u8>>| {
    let listener = Listener::bind(None, &std::env::temp_dir()).unwrap();
    let mut visitor = UnixStream::connect(listener.path()).unwrap();
    let pieces = &pieces[..pieces.len().min(16)];
    for piece in pieces {
        visitor.write_all(piece).unwrap();
    }
    visitor.shutdown(Shutdown::Write).unwrap();

    if let Some((pid, rest)) = pieces.concat().split_first_chunk() {
        let mut client = listener
            .accept(PATIENCE)
            .unwrap()
            .expect("a client was not greeted");
        assert_eq!(client.pid, u32::from_be_bytes(*pid));
        let mut unread = Vec::new();
        client.stream.read_to_end(&mut unread).unwrap();
        assert_eq!(unread, rest);
    }
    let (_stream, welcome) = connect(listener.path(), PATIENCE).unwrap();
    let client = listener
        .accept(PATIENCE)
        .unwrap()
        .expect("the next client was not served");
    assert_eq!(
        (client.pid, client.context_id),
        (std::process::id(), welcome.context_id)
    );
});

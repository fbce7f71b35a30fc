//! A process chooses its own name, so no name may change how the rest of `/proc/PID/stat` is read.

#![no_main]

use myelin::sys::process_table::{Entry, parse_stat};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    assert!(parse_stat(7, bytes).is_none_or(|entry| entry.pid == 7));

    let stat = [
        b"7 (",
        bytes,
        b") S 1 2 3 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 4242 0\n",
    ]
    .concat();
    let expected = Entry {
        pid: 7,
        parent: 1,
        group: 2,
        session: 3,
        started: 4242,
    };
    assert_eq!(parse_stat(7, &stat), Some(expected));
});

use std::os::unix::fs::PermissionsExt;

use super::*;

const PATIENCE: Duration = Duration::from_secs(5);

#[test]
fn stalled_clients_delay_nobody() {
    let temp = tempfile::tempdir().unwrap();
    let listener = Listener::bind(None, temp.path()).unwrap();
    let _silent = UnixStream::connect(listener.path()).unwrap();
    let mut slow = UnixStream::connect(listener.path()).unwrap();
    slow.write_all(&[0, 0]).unwrap();

    let (_stream, welcome) = connect(listener.path(), PATIENCE).unwrap();
    let client = listener.accept(PATIENCE).unwrap().unwrap();
    assert_eq!(
        welcome,
        Welcome {
            context_id: client.context_id,
            mux_id: MUX_ID,
            mux_pid: std::process::id()
        }
    );
    assert_eq!(client.pid, std::process::id());

    slow.write_all(&[1, 2]).unwrap();
    let late = listener.accept(PATIENCE).unwrap().unwrap();
    assert_eq!((late.pid, late.context_id), (258, client.context_id + 1));
}

#[test]
fn the_socket_is_private_short_and_removed() {
    let temp = tempfile::Builder::new()
        .prefix(&"long".repeat(40))
        .tempdir()
        .unwrap();
    let listener = Listener::bind(None, temp.path()).unwrap();
    let path = listener.path().to_owned();
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&path), mode(path.parent().unwrap())), (0o600, 0o700));
    connect(&path, PATIENCE).unwrap();
    drop(listener);
    assert!(!path.parent().unwrap().exists());
}

#[test]
fn a_live_socket_or_a_file_is_never_replaced() {
    let temp = tempfile::tempdir().unwrap();
    let (socket, file) = (temp.path().join("socket"), temp.path().join("file"));
    std::fs::write(&file, "mine").unwrap();
    let _first = Listener::bind(Some(socket.clone()), temp.path()).unwrap();
    for path in [&socket, &file] {
        let error = Listener::bind(Some(path.clone()), temp.path()).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::AddrInUse);
        assert!(path.exists());
    }
}

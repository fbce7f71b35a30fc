use std::io::Write;
use std::os::fd::OwnedFd;
use std::process::Command;

use super::*;
use crate::framing::Duplex;

const PATIENCE: Duration = Duration::from_secs(5);

fn message(channel: u64, tag: u64, payload: &[u8]) -> Event {
    Event::Message {
        channel,
        tag,
        payload: payload.to_vec(),
    }
}

fn collect(queue: &Queue, count: usize) -> Vec<Event> {
    let mut events = Vec::new();
    for _ in 0..100 {
        if events.len() < count {
            events.extend(queue.poll(Duration::from_millis(50)).unwrap());
        }
    }
    events
}

#[test]
fn half_a_frame_from_a_dead_writer_harms_nobody() {
    let queue = Queue::new().unwrap();
    let (dying, mut stream) = queue.open_channel().unwrap();
    stream
        .write_all(&Header::new(1, &[0; 100]).unwrap().encode())
        .unwrap();
    drop(stream);
    assert_eq!(collect(&queue, 1), [Event::Closed { channel: dying }]);

    let (healthy, stream) = queue.open_channel().unwrap();
    let writer = Duplex::new(stream).unwrap();
    writer.send(&Header::new(2, b"fine").unwrap(), b"fine").unwrap();
    assert_eq!(collect(&queue, 1), [message(healthy, 2, b"fine")]);
}

#[test]
fn an_exit_follows_the_last_message_though_the_socket_stays_open() {
    let queue = Queue::new().unwrap();
    let (channel, mut stream) = queue.open_channel().unwrap();
    stream
        .write_all(&[Header::new(9, b"bye").unwrap().encode(), b"bye".to_vec()].concat())
        .unwrap();
    let mut child = Command::new("true")
        .stdout(OwnedFd::from(stream.try_clone().unwrap()))
        .spawn()
        .unwrap();
    queue.watch(channel, Pid::from_raw(child.id().cast_signed()));
    assert_eq!(
        collect(&queue, 2),
        [message(channel, 9, b"bye"), Event::Exited { channel }]
    );
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_large_reply_does_not_block_the_reader() {
    let queue = Queue::new().unwrap();
    let (channel, stream) = queue.open_channel().unwrap();
    let writer = Duplex::<Header>::new(stream).unwrap();
    queue.reply(channel, 3, &vec![1; 2 << 20]).unwrap();
    let frame = (0..1000).find_map(|_| {
        queue.poll(Duration::ZERO).unwrap();
        writer.receive(Some(Duration::ZERO)).unwrap()
    });
    assert_eq!(frame.unwrap().payload, vec![1; 2 << 20]);
}

#[test]
fn an_unread_queue_pushes_back() {
    let queue = Queue::new().unwrap();
    let writer = Duplex::new(queue.open_channel().unwrap().1).unwrap();
    let payload = [0; 1024];
    let header = Header::new(0, &payload).unwrap();
    let accepted = (0..100_000)
        .take_while(|_| writer.send(&header, &payload).unwrap())
        .count();
    assert!(accepted < 10_000);
    assert_eq!(queue.poll(PATIENCE).unwrap().len(), accepted);
}

#[test]
fn an_inbox_keeps_the_order_of_what_is_put_back() {
    let (queue, inbox) = (Queue::new().unwrap(), Inbox::default());
    let writer = Duplex::<Header>::new(queue.open_channel().unwrap().1).unwrap();
    for payload in [b"one", b"two"] {
        assert!(writer.send(&Header::new(0, payload).unwrap(), payload).unwrap());
    }
    inbox.put_back(inbox.next(&queue, PATIENCE).unwrap().unwrap());
    assert_eq!(inbox.next(&queue, PATIENCE).unwrap().unwrap(), b"one");
    assert_eq!(inbox.next(&queue, PATIENCE).unwrap().unwrap(), b"two");
    assert_eq!(inbox.next(&queue, Duration::ZERO).unwrap(), None);
}

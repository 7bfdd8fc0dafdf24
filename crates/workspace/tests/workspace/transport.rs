use std::{
    io::{ErrorKind, Read, Write},
    thread,
    time::Duration,
};

use onepen_workspace::{Stream, Workspace};

use crate::scratch::*;

fn connected(scratch: &Scratch) -> (Workspace, Tenant, Stream) {
    let workspace = scratch.tree("ws");
    let tenant = scratch.serve("ws");
    let stream = workspace.connect().unwrap().unwrap();
    stream.set_timeout(Some(PATIENCE)).unwrap();
    (workspace, tenant, stream)
}

#[test]
fn a_read_that_timed_out_can_be_tried_again() {
    let scratch = Scratch::new();
    let (_, _tenant, mut stream) = connected(&scratch);
    stream.set_timeout(Some(Duration::ZERO)).unwrap();
    assert_eq!(stream.read(&mut [0]).unwrap_err().kind(), ErrorKind::TimedOut);

    stream.set_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(b"x").unwrap();
    let mut echo = [0];
    stream.read_exact(&mut echo).unwrap();
    assert_eq!(&echo, b"x");
}

#[test]
fn writes_that_timed_out_neither_lose_nor_repeat_a_byte() {
    let scratch = Scratch::new();
    let (_, _tenant, stream) = connected(&scratch);
    let sent: Vec<u8> = (0..4_000_000_u32).map(|n| (n % 251) as u8).collect();
    stream.set_timeout(Some(Duration::from_millis(20))).unwrap();
    let mut written = 0;
    // Nobody reads the echo yet, so the way out fills up.
    let error = loop {
        match (&stream).write(&sent[written..]) {
            Ok(count) => written += count,
            Err(error) => break error,
        }
        assert!(written < sent.len());
    };
    assert_eq!(error.kind(), ErrorKind::TimedOut);

    stream.set_timeout(Some(PATIENCE)).unwrap();
    let mut echo = vec![0; sent.len()];
    thread::scope(|threads| {
        threads.spawn(|| (&stream).write_all(&sent[written..]).unwrap());
        (&stream).read_exact(&mut echo).unwrap();
    });
    assert!(echo == sent);
}

#[test]
fn a_coordinators_death_ends_its_connections() {
    let scratch = Scratch::new();
    let (_, tenant, mut stream) = connected(&scratch);
    stream.write_all(b"x").unwrap();
    stream.read_exact(&mut [0]).unwrap();
    drop(tenant);
    assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    assert_eq!(stream.write(b"x").unwrap_err().kind(), ErrorKind::BrokenPipe);
}

#[test]
fn clients_that_come_at_once_or_leave_at_once_disturb_nobody() {
    let scratch = Scratch::new();
    let (workspace, _tenant, _idle) = connected(&scratch);
    thread::scope(|threads| {
        for _ in 0..16 {
            threads.spawn(|| {
                drop(workspace.connect().unwrap().unwrap());
                assert_answers(&workspace);
            });
        }
    });
}

#[cfg(unix)]
#[test]
fn a_socket_that_refuses_is_waited_for_while_a_coordinator_holds_the_lock() {
    let scratch = Scratch::new();
    let (workspace, tenant, _) = connected(&scratch);
    drop(tenant);
    assert!(workspace.connect().unwrap().is_none());

    // The dead one's socket refuses just as a full backlog does on macOS.
    let lock = workspace.occupy().unwrap();
    thread::scope(|threads| {
        let client = threads.spawn(|| workspace.connect());
        // Nothing shows that the client has been refused. A late one has not given up either.
        thread::sleep(Duration::from_millis(100));
        assert!(!client.is_finished());
        let _listener = lock.listen().unwrap();
        // While the socket is replaced there is none, and a link then looks again.
        client.join().unwrap().unwrap();
        assert!(workspace.connect().unwrap().is_some());
    });
}

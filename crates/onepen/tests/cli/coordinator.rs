//! A client and its coordinator: starting, losing, waiting for and replacing it.

use std::thread;

use insta::assert_snapshot;
use onepen_protocol::session::Heartbeat;
use serde_json::json;

use crate::{claims::claim, lines, scratch, two_readers};

#[test]
fn ten_clients_that_start_at_once_share_one_coordinator() {
    let tree = scratch();
    thread::scope(|scope| {
        for number in 0..10 {
            let (tree, name) = (&tree, format!("agent{number}"));
            scope.spawn(move || tree.mcp(&name).write(&name, "here\n").ok());
        }
    });
    assert_eq!(tree.log(&[]).len(), 10);
    assert_eq!(tree.status()["coordinator"]["epoch"], 1);
}

#[test]
fn status_does_not_take_a_coordinator_that_is_starting_for_a_silent_one() {
    for _ in 0..4 {
        let tree = scratch();
        let is_up = || !tree.status()["coordinator"].is_null();
        let _coordinator = thread::scope(|scope| {
            (0..4).for_each(|_| drop(scope.spawn(|| onepen_testkit::until("it runs", is_up))));
            is_up();
            tree.serve()
        });
    }
}

#[test]
fn a_killed_coordinator_costs_a_session_its_claims_but_no_read_and_no_notice() {
    let tree = scratch();
    let coordinator = tree.serve();
    let [mut ann, mut bob] = two_readers(&tree, 9);
    claim(&mut ann, "other.txt").ok();
    drop(coordinator);
    assert_snapshot!(tree.redact(&ann.write("notes.txt", &lines(10)).ok()), @"
    Updated notes.txt (change [id]).

    [onepen] Your claim on other.txt is void, after a restart or a newer claim (STALE_FENCING_TOKEN). Claim again if you need it.
    ");
    bob.edit("notes.txt", "line 1 ", "one ").ok();
    assert!(ann.call("sessions", json!({})).ok().contains("bob changed notes.txt"));
    assert_eq!(tree.read("notes.txt"), lines(10).replace("line 1 ", "one "));
}

#[test]
fn a_session_whose_name_is_taken_after_a_stop_goes_on_under_another() {
    let mut tree = scratch();
    tree.nest("lib");
    let mut first = tree.mcp("ann");
    first.write("lib/a.txt", "").ok();
    first.write("a.txt", "first\n").ok();
    tree.run(&["stop"]).ok();
    let mut second = tree.mcp("ann");
    second.write("lib/b.txt", "").ok();
    first.write("a.txt", "blind\n").refused("READ_REQUIRED");
    first.read("a.txt").ok();
    first.write("a.txt", "again\n").ok();
    first.write("lib/c.txt", "").ok();
    second.write("lib/d.txt", "").ok();
    let author = |path| tree.log(&[path])[0]["session"].clone();
    assert_eq!(["a.txt", "lib/c.txt", "lib/d.txt"].map(author), ["ann-2", "ann-2", "ann"]);
}

#[cfg(unix)]
#[test]
fn a_coordinator_that_is_killed_as_it_starts_is_started_again() {
    use onepen_client::{Link, Start};
    let tree = scratch();
    let (state, onepen) = (tree.home().join("state"), crate::ONEPEN);
    let script = format!(
        "#!/bin/sh\nmkdir tried 2>/dev/null && kill -9 $$\nONEPEN_HOME='{}' exec '{onepen}' \"$@\"\n",
        state.display()
    );
    tree.write("script", script);
    // A file that this process has written may still be open in another test's child.
    onepen_testkit::Ran::of(tree.program("install").args(["script", "dies-once"])).ok();
    let link = Link::new(tree.workspace(), Default::default(), Start::With(tree.path("dies-once")));
    link.welcome().unwrap();
    assert!(tree.exists("tried"));
}

#[test]
fn with_no_coordinator_to_be_had_the_tools_are_listed_and_nothing_is_written() {
    let tree = scratch();
    let coordinator = tree.serve();
    let [mut ann, _] = two_readers(&tree, 3);
    tree.write(".onepen.toml", "marge = true\n");
    drop(coordinator);
    let refusal = ann.edit("notes.txt", "line 1", "one");
    assert!(refusal.is_error && refusal.text.contains("marge"), "{refusal:?}");
    assert_eq!(tree.read("notes.txt"), lines(3));
    let listed = tree.mcp("cy").request("tools/list", json!({}));
    assert_eq!(listed["result"]["tools"].as_array().unwrap().len(), 14);

    tree.write(".onepen.toml", "merge = true\n");
    ann.edit("notes.txt", "line 1", "one").ok();
}

#[test]
fn a_paused_coordinator_is_reported_with_its_pid_and_never_taken_over() {
    let tree = scratch();
    let coordinator = tree.serve();
    let [mut ann, mut bob] = two_readers(&tree, 3);
    let pid = coordinator.child.id();
    coordinator.pause();
    let edit = |n| {
        (
            "edit",
            json!({"file_path": "notes.txt", "old_string": format!("line {n}"), "new_string": "x"}),
        )
    };
    let queued = ann.begin_all([1, 2, 3].map(edit));
    let cancelled = bob.begin_all([edit(1)])[0];
    bob.notify("notifications/cancelled", json!({"requestId": cancelled}));
    let status = tree.run(&["status", "--json"]);
    assert!(
        status.code == Some(1) && status.stdout.contains(&format!("\"pid\":{pid}")),
        "{status}"
    );
    for id in queued {
        let refusal = ann.finish(id).refused("COORDINATOR_UNAVAILABLE");
        assert!(refusal.contains(&format!("pid {pid}")), "{refusal}");
    }
    coordinator.resume();
    ann.edit("notes.txt", "line 3", "three").ok();
    assert_eq!(tree.log(&[]).len(), 1);
    assert_eq!(tree.status()["coordinator"]["pid"], pid);
}

/// The older release is this binary with another number. macOS would refuse its signature.
#[cfg(not(target_os = "macos"))]
#[test]
fn an_older_coordinator_hands_over_and_its_sessions_go_on() {
    let tree = scratch();
    let release = onepen_protocol::RELEASE;
    let older = release.replace(|c: char| c.is_ascii_digit(), "0");
    let mut binary = std::fs::read(crate::ONEPEN).unwrap();
    for at in memchr::memmem::find_iter(&binary, release).collect::<Vec<_>>() {
        binary[at..at + older.len()].copy_from_slice(older.as_bytes());
    }
    let (patched, old) = (tree.home().join("patched"), tree.home().join("older.exe"));
    std::fs::write(&patched, binary).unwrap();
    if cfg!(unix) {
        // A file that this process has open for writing may be inherited by another test's
        // child, and cannot be run meanwhile.
        onepen_testkit::Ran::of(tree.program("install").args([&patched, &old])).ok();
    } else {
        std::fs::rename(&patched, &old).unwrap();
    }

    tree.write("notes.txt", lines(3));
    let mut command = tree.program(&old);
    command.args(["mcp", "--name", "ann"]);
    let mut ann = onepen_testkit::Mcp::start(command);
    ann.read("notes.txt").ok();
    let release_serving = || {
        let link = onepen_client::Link::new(
            tree.workspace(),
            Default::default(),
            onepen_client::Start::Never,
        );
        link.welcome().unwrap().release
    };
    assert_eq!(release_serving(), older);

    tree.mcp("bob").write("b.txt", "").ok();
    assert_eq!(release_serving(), release);
    ann.write("notes.txt", "no new read\n").ok();
    assert_eq!(release_serving(), release);
    assert_eq!(tree.log(&[])[0]["session"], "ann");
}

#[test]
fn the_coordinator_answers_a_bad_request_and_goes_on() {
    let tree = scratch();
    let _coordinator = tree.serve();
    let mut rpc = tree.rpc("ann");
    for line in [
        "{",
        "[]",
        r#"{"method":"readFile","params":{"path":7}}"#,
        r#"{"method":"nope","params":{}}"#,
    ] {
        rpc.send_line(line);
        assert_eq!(rpc.receive().unwrap()["error"]["code"], "INVALID_ARGUMENT", "{line}");
    }
    rpc.call(&Heartbeat {}).unwrap();
    rpc.send_line(r#"{"method":"status"}"#);
    assert_eq!(rpc.receive().unwrap()["result"]["sessions"][0]["name"], "ann");
}

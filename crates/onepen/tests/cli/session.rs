//! A `Session` inside a host's process, against a real coordinator.

use std::{convert::Infallible, thread};

use onepen_client::{Details, Reply, Session, SessionOptions, Start, ToolCall};
use onepen_protocol::{
    Code,
    session::{State, Who},
};
use onepen_testkit::{Scratch, until};
use serde_json::{Value, json};

use crate::{claims::waiting, lines, scratch};

/// A session whose host reports everything.
fn join(tree: &Scratch, id: &str) -> Session {
    let who = Who { id: Some(id.into()), name: Some(id.into()), ..Who::default() };
    let folder = tree.root().to_owned();
    Session::new(SessionOptions {
        folder,
        who,
        start: Start::Never,
        reports_state: true,
        reports_requests: true,
    })
}

fn send(reply: Reply) -> (Option<Code>, String) {
    reply.delivery.send(|| Ok::<_, Infallible>(())).unwrap();
    (reply.code, reply.text)
}

/// The call's id is its tool's name.
fn call(session: &Session, tool: &str, arguments: Value) -> Option<Code> {
    send(session.call(ToolCall::new(tool, tool, arguments))).0
}

fn read(session: &Session) {
    assert_eq!(call(session, "read", json!({"file_path": "a.txt"})), None);
}

fn overwrite(session: &Session) -> Option<Code> {
    call(session, "write", json!({"file_path": "a.txt", "content": "new\n"}))
}

#[test]
fn a_read_counts_from_the_next_model_request_until_it_is_pruned_or_compacted() {
    let tree = scratch();
    tree.write("a.txt", lines(3));
    let _coordinator = tree.serve();
    let ann = join(&tree, "ann");
    for forget in [|ann: &Session| ann.revoke("read"), Session::revoke_all] {
        read(&ann);
        assert_eq!(overwrite(&ann), Some(Code::ReadRequired));
        ann.model_request();
        assert_eq!(overwrite(&ann), None);
        forget(&ann);
        assert_eq!(overwrite(&ann), Some(Code::ReadRequired));
    }
}

#[test]
fn a_reply_that_is_never_sent_earns_no_receipt_and_keeps_its_mail_for_later() {
    let tree = scratch();
    tree.write("a.txt", lines(3));
    let _coordinator = tree.serve();
    let [ann, bob] = ["ann", "bob"].map(|id| join(&tree, id));
    ann.connect().unwrap();
    assert_eq!(call(&bob, "message", json!({"to": "ann", "text": "hello"})), None);
    assert!(
        ann.call(ToolCall::new("1", "read", json!({"file_path": "a.txt"})))
            .text
            .ends_with("> hello")
    );
    ann.model_request();
    assert!(send(ann.mail().unwrap()).1.ends_with("> hello"));
    assert!(ann.mail().is_none());
    assert_eq!(overwrite(&ann), Some(Code::ReadRequired));
}

#[test]
fn a_host_gets_the_window_read_and_the_texts_before_and_after() {
    let tree = scratch();
    tree.write("a.txt", "old\n");
    let _coordinator = tree.serve();
    let ann = join(&tree, "ann");
    let reply = ann.call(ToolCall::new("1", "read", json!({"file_path": "a.txt"})));
    assert!(
        matches!(&reply.details, Details::Read { path, window } if *path == tree.path("a.txt") && window.text == "old\n")
    );
    send(reply);
    ann.model_request();
    let write = ToolCall::new("2", "write", json!({"file_path": "a.txt", "content": "new\n"}));
    let Details::Changed(files) = ann.call(ToolCall { with_texts: true, ..write }).details else {
        panic!()
    };
    assert_eq!(json!(files[0].texts), json!({"before": "old\n", "after": "new\n"}));
}

#[test]
fn a_timer_renews_a_running_sessions_claim() {
    let tree = scratch();
    let _coordinator = tree.serve();
    let ann = join(&tree, "ann");
    assert_eq!(call(&ann, "claim_files", json!({"paths": ["a.txt"], "ttl_seconds": 9})), None);
    let mut least = u64::MAX;
    let mut rpc = tree.rpc("watcher");
    until("the time left grows", || {
        let left =
            rpc.call(&onepen_protocol::records::GetStatus {}).unwrap().claims[0].expires_in_seconds;
        least = least.min(left);
        left > least
    });
}

#[test]
fn asking_for_approval_drops_the_claims_and_ends_a_wait() {
    let tree = scratch();
    let _coordinator = tree.serve();
    let [ann, bob] = ["ann", "bob"].map(|id| join(&tree, id));
    assert_eq!(call(&ann, "claim_files", json!({"paths": ["a.txt"]})), None);
    assert_eq!(call(&bob, "claim_files", json!({"paths": ["b.txt"]})), None);
    thread::scope(|scope| {
        let wait =
            scope.spawn(|| send(ann.call(ToolCall::new("1", "wait", json!({"paths": ["b.txt"]})))));
        until("ann waits", || waiting(&tree) == 1);
        ann.set_state(State::AwaitingApproval).unwrap();
        let (code, text) = wait.join().unwrap();
        assert!(code == Some(Code::OperationAborted) && text.contains("a.txt ended"), "{text}");
    });
    ann.set_state(State::Running).unwrap();
    assert_eq!(tree.status()["claims"].as_array().unwrap().len(), 1);
    assert_eq!(overwrite(&ann), None);
}

#[test]
fn a_newer_incarnation_ends_the_older_ones_authority() {
    let tree = scratch();
    let _coordinator = tree.serve();
    let [older, newer] = ["ann", "ann"].map(|id| join(&tree, id));
    older.connect().unwrap();
    newer.connect().unwrap();
    assert_eq!(overwrite(&older), Some(Code::StaleInstance));
    older.close();
    assert_eq!(overwrite(&newer), None);
}

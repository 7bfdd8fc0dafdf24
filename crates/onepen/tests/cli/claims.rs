//! Claims, and waiting for them.

use insta::assert_snapshot;
use onepen_protocol::{WorkspacePath, claim::ReleaseFiles, session::Role};
use onepen_testkit::{Mcp, Rpc, Scratch, ToolReply, until};
use serde_json::json;

use crate::{lines, scratch, two_readers};

pub fn claim(agent: &mut Mcp, path: &str) -> ToolReply {
    agent.call("claim_files", json!({"paths": [path]}))
}

/// Starts a wait for `path`, and returns once the session is in the queue.
pub fn queue_up(tree: &Scratch, agent: &mut Mcp, path: &str) -> u64 {
    let before = waiting(tree);
    let id = agent.begin("wait", json!({"paths": [path], "timeout_seconds": 600}));
    until("it is in the queue", || waiting(tree) > before);
    id
}

pub fn waiting(tree: &Scratch) -> usize {
    let sessions = tree.status()["sessions"].take();
    sessions.as_array().unwrap().iter().filter(|session| session["waitingFor"] != json!([])).count()
}

#[test]
fn a_claimed_file_changes_only_through_its_holder() {
    let tree = scratch();
    let [mut ann, mut bob] = two_readers(&tree, 1);
    let replies = [
        ann.call("claim_files", json!({"paths": ["notes.txt"], "reason": "a rewrite"})).ok(),
        bob.read("notes.txt").ok(),
        bob.edit("notes.txt", "line", "row").refused("FILE_BUSY"),
        bob.call("claim_files", json!({"paths": ["free.txt", "notes.txt"]})).refused("FILE_BUSY"),
        bob.call("wait", json!({"paths": ["notes.txt"], "timeout_seconds": 0})).ok(),
        ann.write("free.txt", "").ok(),
        ann.edit("notes.txt", "file", "page").ok(),
        ann.call("release_files", json!({})).ok(),
    ];
    assert_snapshot!(tree.redact(&replies.join("\n")), @r#"
    Claimed notes.txt for 120 s, renewed while you work. Call `release_files` when you are done.
    1	line 1 of the file
    (ann has claimed this file ("a rewrite", [n] s left). To change it, `wait` for it.)
    FILE_BUSY: notes.txt is claimed by ann (their reason: "a rewrite"), for [n] s more unless renewed. Nothing was written. Work on something else, `wait` for the path, or `message` ann.
    FILE_BUSY: notes.txt is claimed by ann (their reason: "a rewrite"), for [n] s more unless renewed. Work on something else, `wait` for the path, or `message` ann.
    Time is up after 0 s, and nothing was claimed. notes.txt is claimed by ann (their reason: "a rewrite"), for [n] s more unless renewed. Wait again, or do other work first.
    Created free.txt (change [id]).
    Updated notes.txt at line 1 (change [id]).
    Released notes.txt.
    "#);
    assert_eq!(tree.read("notes.txt"), "line 1 of the page\n");
    claim(&mut bob, "notes.txt").ok();
}

#[test]
fn a_claim_on_a_folder_covers_files_that_are_not_made_yet() {
    let tree = scratch();
    let [mut ann, mut bob] = ["ann", "bob"].map(|name| tree.mcp(name));
    claim(&mut ann, "src/").ok();
    bob.write("src/deep/new.rs", "").refused("FILE_BUSY");
    bob.write("src2/new.rs", "").ok();
    ann.write("src/deep/new.rs", "").ok();
}

#[test]
fn the_holder_of_an_expired_claim_is_refused_once() {
    let tree = scratch();
    let [mut ann, _] = two_readers(&tree, 3);
    ann.call("claim_files", json!({"paths": ["notes.txt"], "ttl_seconds": 1})).ok();
    until("the claim expires", || tree.status()["claims"] == json!([]));
    assert_snapshot!(ann.edit("notes.txt", "line 1", "one").refused("LEASE_EXPIRED"), @"LEASE_EXPIRED: Your claim on notes.txt has ended: it expired. Nothing was written. Claim it again if you need it to yourself, then repeat the call.");
    assert_eq!(tree.read("notes.txt"), lines(3));
    assert_eq!(ann.edit("notes.txt", "line 1", "one").ok().lines().count(), 1);
}

#[test]
fn waiters_get_a_file_in_the_order_in_which_they_came() {
    let tree = scratch();
    let [mut ann, mut bob, mut cy] = ["ann", "bob", "cy"].map(|name| tree.mcp(name));
    claim(&mut ann, "a.txt").ok();
    let first = queue_up(&tree, &mut bob, "a.txt");
    let second = queue_up(&tree, &mut cy, "a.txt");
    ann.call("release_files", json!({"paths": ["a.txt"]})).ok();
    assert!(bob.finish(first).ok().starts_with("Claimed a.txt"));
    assert!(claim(&mut ann, "a.txt").refused("FILE_BUSY").contains("bob"));
    bob.write("a.txt", "bob's\n").ok();
    // A host that dies releases too.
    drop(bob);
    assert!(cy.finish(second).ok().starts_with("Claimed a.txt"));
}

#[test]
fn a_wait_that_ran_out_keeps_its_place_and_holds_up_nobody() {
    let tree = scratch();
    let [mut ann, mut bob, mut cy] = ["ann", "bob", "cy"].map(|name| tree.mcp(name));
    let briefly = json!({"paths": ["a.txt"], "timeout_seconds": 0});
    claim(&mut ann, "a.txt").ok();
    bob.call("wait", briefly.clone()).ok();
    let (second, first) = (queue_up(&tree, &mut cy, "a.txt"), queue_up(&tree, &mut bob, "a.txt"));
    ann.call("release_files", json!({})).ok();
    assert!(bob.finish(first).ok().starts_with("Claimed"));
    bob.call("release_files", json!({})).ok();
    cy.finish(second).ok();
    bob.call("wait", briefly).ok();
    let later = queue_up(&tree, &mut ann, "a.txt");
    cy.call("release_files", json!({})).ok();
    assert!(ann.finish(later).ok().starts_with("Claimed"));
}

fn free(tree: &Scratch, path: &str) {
    let paths = Some(vec![WorkspacePath::parse(path).unwrap()]);
    Rpc::greet(&tree.workspace(), Role::Person).call(&ReleaseFiles { paths }).unwrap();
}

#[test]
fn a_claim_that_a_person_freed_is_on_record_and_its_holder_is_told_so_once() {
    let tree = scratch();
    tree.write(".onepen.toml", "auto_renew = false\n");
    let [mut ann, mut bob] = two_readers(&tree, 3);
    claim(&mut ann, "notes.txt").ok();
    let id = queue_up(&tree, &mut bob, "notes.txt");
    free(&tree, "notes.txt");
    bob.finish(id).ok();
    assert_snapshot!(ann.edit("notes.txt", "line 1", "one").text, @"LEASE_EXPIRED: Your claim on notes.txt has ended: a person freed it. Nothing was written. Let others go first. If you still need it, `wait` for it.");
    free(&tree, "notes.txt");
    assert!(
        bob.read("notes.txt").ok().contains("[onepen] A person freed your claim on notes.txt.")
    );
    for agent in [&mut ann, &mut bob] {
        assert!(!agent.read("notes.txt").ok().contains("claim"));
    }
    let newest = &tree.log(&[])[0];
    let fields = ["session", "kind", "paths"].map(|field| newest[field].clone());
    assert_eq!(fields, [json!("person"), json!("free"), json!(["notes.txt"])]);
}

#[test]
fn the_holder_of_a_freed_claim_does_not_pass_the_waiter() {
    let tree = scratch();
    let [mut ann, mut bob] = ["ann", "bob"].map(|name| tree.mcp(name));
    ann.call("claim_files", json!({"paths": ["a", "b", "c"]})).ok();
    let id = bob.begin("wait", json!({"paths": ["a", "b"], "timeout_seconds": 600}));
    until("he is in the queue", || waiting(&tree) == 1);
    free(&tree, "a");
    assert!(claim(&mut ann, "a").refused("FILE_BUSY").contains("and bob waits for it"));
    let waited = ann.call("wait", json!({"paths": ["a"], "timeout_seconds": 0})).ok();
    assert!(waited.starts_with("Time is up"), "{waited}");
    free(&tree, "b");
    assert!(bob.finish(id).ok().starts_with("Claimed a"));
}

#[test]
fn a_cancelled_wait_takes_nothing_even_if_its_turn_comes_at_once() {
    let tree = scratch();
    let [mut ann, mut bob] = ["ann", "bob"].map(|name| tree.mcp(name));
    claim(&mut ann, "a.txt").ok();
    let id = queue_up(&tree, &mut bob, "a.txt");
    bob.notify("notifications/cancelled", json!({"requestId": id}));
    bob.request("ping", json!({}));
    ann.call("release_files", json!({})).ok();
    until("nobody waits or holds", || waiting(&tree) == 0 && tree.status()["claims"] == json!([]));
}

#[test]
fn the_end_of_input_ends_a_wait_and_frees_the_claims() {
    let tree = scratch();
    let [mut ann, mut bob] = ["ann", "bob"].map(|name| tree.mcp(name));
    claim(&mut ann, "a.txt").ok();
    claim(&mut bob, "b.txt").ok();
    let id = queue_up(&tree, &mut bob, "a.txt");
    assert!(bob.close().success());
    bob.finish(id).refused("OPERATION_ABORTED");
    claim(&mut ann, "b.txt").ok();
}

#[test]
fn a_wait_reports_its_progress() {
    let tree = scratch();
    let mut ann = tree.mcp("ann");
    let params = json!({"name": "wait", "arguments": {}, "_meta": {"progressToken": "w"}});
    ann.send_all([("tools/call", params)]);
    let progress = ann.receive(|message| message["method"] == "notifications/progress");
    assert_eq!(
        (&progress["params"]["progressToken"], &progress["params"]["total"]),
        (&json!("w"), &json!(50.0))
    );
}

#[test]
fn a_wait_holds_up_none_of_the_sessions_other_calls() {
    let tree = scratch();
    let [mut ann, mut bob] = two_readers(&tree, 1);
    claim(&mut ann, "notes.txt").ok();
    let id = queue_up(&tree, &mut bob, "notes.txt");
    bob.read("notes.txt").ok();
    bob.call("release_files", json!({})).ok();
    ann.call("release_files", json!({})).ok();
    assert!(bob.finish(id).ok().starts_with("Claimed notes.txt"));
}

fn seconds_left(tree: &Scratch) -> u64 {
    tree.status()["claims"][0]["expiresInSeconds"].as_u64().unwrap()
}

/// Whether a call of `agent` gives the first claim back some of the time that it has lost.
fn a_call_renews(tree: &Scratch, agent: &mut Mcp) -> bool {
    let before = seconds_left(tree);
    agent.call("sessions", json!({})).ok();
    seconds_left(tree) > before
}

#[test]
fn each_call_renews_a_claim_except_between_a_busy_file_and_the_next_claim() {
    let tree = scratch();
    let [mut ann, mut bob] = ["ann", "bob"].map(|name| tree.mcp(name));
    claim(&mut ann, "a.txt").ok();
    claim(&mut bob, "b.txt").ok();
    assert!(ann.write("b.txt", "").refused("FILE_BUSY").contains("not renewed until"));
    until("the claim has aged", || seconds_left(&tree) < 119);
    assert!(!a_call_renews(&tree, &mut ann));
    claim(&mut ann, "c.txt").ok();
    until("a call renews it", || {
        until("the claim has aged", || seconds_left(&tree) < 120);
        a_call_renews(&tree, &mut ann)
    });
}

#[test]
fn with_auto_renew_off_a_claim_lasts_the_time_that_the_settings_give() {
    let tree = scratch();
    tree.write(".onepen.toml", "auto_renew = false\nclaim_ttl_seconds = 1\n");
    let mut ann = tree.mcp("ann");
    assert!(claim(&mut ann, "a.txt").ok().starts_with("Claimed a.txt for 1 s. "));
    let mut call = || ann.call("sessions", json!({})).ok();
    until("it is told", || call().contains("Your claim on a.txt has expired"));
    assert!(!call().contains("a.txt"));
}

#[test]
fn a_pattern_is_no_claim() {
    let tree = scratch();
    let mut ann = tree.mcp("ann");
    assert!(claim(&mut ann, "src/{a,b}.rs").refused("INVALID_ARGUMENT").contains("their folder"));
    for pattern in ["src/*.rs", "src/**", "*/a.rs", "a.?"] {
        assert!(claim(&mut ann, pattern).is_error, "{pattern}");
    }
    tree.write("{a,b}/old", "");
    for name in ["app/[id]/page.tsx", "{a,b}/new"] {
        claim(&mut ann, name).ok();
    }
}

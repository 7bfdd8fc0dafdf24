//! Claims, their ends, and the queue for them.

use onepen_protocol::{
    Code::*,
    claim::{CancelWait, ClaimFiles, ReleaseFiles, RenewClaims, WaitFor, Waited},
    session::{ListSessions, Role, SetState, State},
};

use crate::world::*;

fn poll(agent: &mut Agent, wish: &ClaimFiles) -> bool {
    matches!(agent.call(WaitFor { claim: wish.clone() }).unwrap(), Waited::Claimed(_))
}

#[test]
fn a_claimed_path_changes_only_through_its_holder_and_can_still_be_read() {
    let world = World::with(&[("src/a", "x\n"), ("b", "y\n")]);
    let (mut ann, mut bob) = (world.reader("ann", "src/a"), world.reader("bob", "b"));
    ann.claim(&["src"]).unwrap();
    bob.read("src/a").unwrap();
    for action in
        [edit("src/a", "x", "b"), write("src/new/c", ""), rename("b", "src/b"), delete("src/a")]
    {
        assert_says(&bob.refused(FileBusy, action), &["ann", "tidying"]);
    }
    ann.lands(edit("src/a", "x", "a"));
    drop(ann);
    bob.lands(rename("b", "src/b"));
}

#[test]
fn claiming_is_all_or_none_and_a_retry_neither_renews_nor_creates() {
    let world = World::with(&[]);
    let (mut ann, mut bob) = (world.agent("ann"), world.agent("bob"));
    let wish = ann.wish(&["b"]);
    let first = ann.call(wish.clone()).unwrap();
    assert_eq!(bob.claim(&["a", "b"]).unwrap_err().code, FileBusy);
    ann.lands(write("a", ""));
    world.pass(119);
    assert!(ann.call(wish.clone()).unwrap().active);
    world.pass(1);
    let retried = ann.call(wish.clone()).unwrap();
    assert_eq!((&retried.claims, retried.active), (&first.claims, false));
    assert!(bob.claim(&["b"]).unwrap().claims[0].token > first.claims[0].token);
    assert_eq!(
        ann.call(ClaimFiles { paths: vec![path("c")], ..wish }).unwrap_err().code,
        IdempotencyConflict
    );
}

#[test]
fn a_holder_whose_claim_has_expired_is_told_once_and_changes_nothing() {
    let world = World::with(&[("a", "x\n")]);
    let mut ann = world.reader("ann", "a");
    let claims = ann.claim(&["a"]).unwrap().claims;
    world.pass(100);
    assert!(ann.call(RenewClaims { claims: claims.clone() }).unwrap().lost.is_empty());
    world.pass(100);
    ann.lands(edit("a", "x", "y"));
    world.pass(20);
    assert_eq!(ann.call(RenewClaims { claims }).unwrap().lost[0].code, LeaseExpired);
    ann.refused(LeaseExpired, edit("a", "y", "z"));
    assert_eq!(world.text("a"), "y\n");
    ann.lands(edit("a", "y", "z"));
}

#[test]
fn a_restart_voids_claims_and_tokens_still_grow() {
    let mut world = World::with(&[]);
    let mut ann = world.agent("ann");
    let before = ann.claim(&["a"]).unwrap().claims[0].token;
    world.restart();
    let mut ann = world.resume(&ann).unwrap();
    ann.refused(StaleFencingToken, write("a", ""));
    assert!(ann.claim(&["a"]).unwrap().claims[0].token > before);
}

#[test]
fn a_session_that_stops_running_loses_its_claims_and_its_late_requests() {
    for state in [State::Idle, State::AwaitingApproval] {
        let world = World::with(&[]);
        let (mut ann, mut bob) = (world.agent("ann"), world.agent("bob"));
        ann.claim(&["a"]).unwrap();
        ann.call(SetState { state }).unwrap();
        ann.call(SetState { state: State::Running }).unwrap();
        let late = ClaimFiles { execution_epoch: ann.welcome.execution_epoch, ..ann.wish(&["a"]) };
        assert_eq!(ann.call(late).unwrap_err().code, OperationAborted);
        bob.lands(write("a", ""));
    }
}

#[test]
fn freed_paths_go_to_the_first_waiter_that_still_wants_them() {
    let world = World::with(&[]);
    let [mut ann, mut bob, mut cy, mut di] =
        ["ann", "bob", "cy", "di"].map(|name| world.agent(name));
    ann.claim(&["a"]).unwrap();
    let (bobs, cys, dis) = (bob.wish(&["a"]), cy.wish(&["a"]), di.wish(&["a"]));
    assert_eq!([poll(&mut bob, &bobs), poll(&mut cy, &cys), poll(&mut di, &dis)], [false; 3]);
    ann.call(ReleaseFiles::default()).unwrap();
    assert_eq!(ann.claim(&["a"]).unwrap_err().code, FileBusy);
    bob.call(CancelWait { request_id: bobs.request_id, keep: None }).unwrap();
    assert_eq!([poll(&mut di, &dis), poll(&mut cy, &cys)], [false, true]);
    let mut person = world.hello(Role::Person).unwrap();
    assert_eq!(
        person.call(ReleaseFiles { paths: Some(vec![path("a")]) }).unwrap().paths,
        [path("a")]
    );
    assert!(poll(&mut di, &dis));
}

#[test]
fn a_claim_past_a_limit_is_refused_with_both_numbers() {
    let world = World::with(&[]);
    let mut ann = world.agent("ann");
    let long = ClaimFiles { ttl_seconds: Some(u64::MAX), ..ann.wish(&["a"]) };
    assert_says(&ann.call(long).unwrap_err().to_string(), &["TOO_LARGE", "3600"]);
    let many =
        ClaimFiles { paths: (0..1_001).map(|at| path(&at.to_string())).collect(), ..ann.wish(&[]) };
    assert_says(&ann.call(many).unwrap_err().to_string(), &["TOO_LARGE", "1001", "1000"]);
}

#[test]
fn waiting_for_a_path_that_is_held_already_keeps_its_time_and_its_reason() {
    let world = World::with(&[]);
    let (mut ann, mut bob) = (world.agent("ann"), world.agent("bob"));
    let long = ClaimFiles { ttl_seconds: Some(3_000), ..ann.wish(&["a"]) };
    ann.call(long).unwrap();
    let plain = ClaimFiles { reason: None, ..ann.wish(&["a"]) };
    assert!(poll(&mut ann, &plain));
    assert_says(&bob.refused(FileBusy, write("a", "")), &["tidying", "3000 s"]);
    let short = ClaimFiles { ttl_seconds: Some(5), ..ann.wish(&["a"]) };
    assert_eq!(ann.call(short).unwrap().ttl_seconds, 5);
}

#[test]
fn waits_that_follow_each_other_count_as_one_until_the_paths_are_granted() {
    let world = World::with(&[]);
    let (mut ann, mut bob) = (world.agent("ann"), world.agent("bob"));
    ann.claim(&["a", "b"]).unwrap();
    let wait = |bob: &mut Agent, name| {
        let wish = bob.wish(&[name]);
        poll(bob, &wish);
        let sessions = bob.call(ListSessions::default()).unwrap().sessions;
        bob.call(CancelWait { keep: None, request_id: wish.request_id }).unwrap();
        sessions[1].waiting_seconds
    };
    let waited = [0, 20, 20, 35, 20].map(|pause| {
        world.pass(pause);
        wait(&mut bob, "a")
    });
    assert_eq!(waited, [0, 20, 40, 0, 20]);
    assert_eq!([wait(&mut bob, "free"), wait(&mut bob, "b")], [0, 0]);
}

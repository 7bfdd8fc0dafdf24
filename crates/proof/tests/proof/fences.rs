//! Claims, receipts and clocks at their edges.

use std::{sync::mpsc, thread, time::Duration};

use onepen_proof::{
    Caller, Flavour, Machine, Scenario, path,
    scenario::{EDITED, OLD, delete, edit, rename},
};
use onepen_protocol::{
    Code,
    change::{Action, MutationStatus, Outcome},
    claim::{ReleaseFiles, RenewClaims},
    records::ListChanges,
};
use parking_lot::Mutex;

use crate::support::{FILE, before, code, publishes, rig};

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn a_claim_that_ends_in_the_middle_of_a_publication_hands_over_only_after_it() {
    for expires in [true, false] {
        let rig = rig(Flavour::Linux);
        let (mut ann, _) = Scenario::Replace.prepare(&rig);
        let (mut bob, mut person) = (Caller::join(&rig, "bob"), onepen_proof::Link::person(&rig));
        ann.claim("mine", &[FILE], 10).unwrap();
        let ((paused, is_paused), (claimed, has_claimed)) = (mpsc::channel(), mpsc::channel());
        let has_claimed = Mutex::new(has_claimed);
        before(&rig, publishes, move |_| {
            paused.send(()).unwrap();
            // Only a broken coordinator lets bob in meanwhile, so this wait decides no pass.
            let _ = has_claimed.lock().recv_timeout(SECOND / 2);
            None
        });
        let (clock, disk) = (&rig.clock, &rig.disk);
        thread::scope(|scope| {
            let publishing = scope.spawn(|| ann.change("id", &[edit(FILE)]).outcome);
            is_paused.recv().unwrap();
            match expires {
                true => clock.advance(11 * SECOND),
                false => drop(person.ask(ReleaseFiles { paths: Some(vec![path(FILE)]) })),
            }
            bob.claim("mine", &[FILE], 10).unwrap();
            assert_eq!(disk.text(FILE).unwrap(), EDITED, "the file changed under bob's claim");
            let _ = claimed.send(());
            assert_eq!(publishing.join().unwrap(), Outcome::Applied);
        });
        assert!(ann.change("late", &[delete(FILE)]).refusal.is_some());
        assert_eq!(rig.files(), Scenario::Replace.after());
    }
}

#[test]
fn a_claim_or_a_stale_fence_on_a_rename_s_destination_refuses_it() {
    let rig = rig(Flavour::Linux);
    let ((mut ann, _), mut bob) = (Scenario::Rename.prepare(&rig), Caller::join(&rig, "bob"));
    let stale = ann.claim("first", &["new/c.txt"], 5).unwrap();
    rig.wait(6 * SECOND);
    let mut attempt = |id, claims: &[_]| {
        ann.claims = claims.to_vec();
        code(&ann.change(id, &[rename(FILE, "new/c.txt")]))
    };
    assert_eq!(attempt("expired", &stale), Some(Code::LeaseExpired));
    bob.claim("folder", &["new"], 5).unwrap();
    assert_eq!(attempt("busy", &[]), Some(Code::FileBusy));
    rig.wait(6 * SECOND);
    ann.claim("second", &["new/c.txt"], 5).unwrap();
    ann.claims = stale;
    let superseded = ann.change("superseded", &[rename(FILE, "new/c.txt")]);
    assert_eq!(
        (code(&superseded), rig.files()),
        (Some(Code::StaleFencingToken), Scenario::before())
    );
}

#[test]
fn a_wall_clock_that_jumps_neither_ends_nor_prolongs_a_claim_nor_reorders_the_log() {
    for jump in [-86_400_000, 86_400_000] {
        let rig = rig(Flavour::Linux);
        let ((mut ann, _), mut bob) = (Scenario::Replace.prepare(&rig), Caller::join(&rig, "bob"));
        ann.claim("mine", &[FILE], 10).unwrap();
        ann.change("first", &[edit(FILE)]);
        rig.clock.jump(jump);
        rig.wait(9 * SECOND);
        assert_eq!(bob.claim("early", &[FILE], 10).unwrap_err().code, Code::FileBusy);
        assert_eq!(ann.change("second", &[edit(FILE)]).refusal, None);
        rig.wait(2 * SECOND);
        bob.claim("in time", &[FILE], 10).unwrap();
        let log = bob.link.ask(ListChanges { limit: Some(2), ..ListChanges::default() }).changes;
        assert_eq!(log.iter().map(|change| &change.id).collect::<Vec<_>>(), ["second", "first"]);
    }
}

#[test]
fn a_change_that_was_given_up_before_it_arrived_never_acts_even_after_a_power_cut() {
    let mut rig = rig(Flavour::Linux);
    let (mut ann, request) = Scenario::Replace.prepare(&rig);
    assert_eq!(ann.link.ask(MutationStatus { id: request.id.clone() }).outcome, Outcome::Rejected);
    rig.kill();
    rig.cut_power_harshly();
    rig.start(None);
    assert!(ann.rejoin(&rig));
    assert_eq!(code(&ann.link.ask(request)), Some(Code::OperationAborted));
    assert_eq!(rig.files(), Scenario::before());
}

#[test]
fn another_session_s_claim_is_no_fence_of_one_s_own() {
    let rig = rig(Flavour::Linux);
    let ((mut ann, _), mut bob) = (Scenario::Replace.prepare(&rig), Caller::join(&rig, "bob"));
    ann.claims = bob.claim("mine", &[FILE], 10).unwrap();
    assert_eq!(ann.link.ask(RenewClaims { claims: ann.claims.clone() }).lost.len(), 1);
    assert_eq!(code(&ann.change("id", &[edit(FILE)])), Some(Code::StaleFencingToken));
}

#[test]
fn another_s_recent_work_is_not_deleted_unseen_even_after_the_file_was_moved() {
    let rig = rig(Flavour::Linux);
    let ((mut ann, _), mut bob) = (Scenario::Replace.prepare(&rig), Caller::join(&rig, "bob"));
    ann.change("id", &[edit(FILE)]);
    bob.read_lines(FILE, None, Some(1)).unwrap();
    assert_eq!(code(&bob.change("here", &[delete(FILE)])), Some(Code::ReadRequired));
    assert_eq!(bob.change("move", &[rename(FILE, "moved.txt")]).refusal, None);
    assert_eq!(code(&bob.change("there", &[delete("moved.txt")])), Some(Code::ReadRequired));
    rig.clock.advance(3_601 * SECOND);
    assert_eq!(bob.change("later", &[delete("moved.txt")]).refusal, None);
}

#[test]
fn a_receipt_serves_only_the_incarnation_the_file_and_the_lines_that_it_was_given_for() {
    let rig = rig(Flavour::Linux);
    rig.disk.save("twin.txt", OLD);
    let write = [Action::Write { path: path(FILE), content: "blind\n".into() }];
    let mut ann = Caller::join(&rig, "ann");
    let whole = ann.read(FILE).unwrap().receipt;
    let theirs = Caller::join(&rig, "bob").read(FILE).unwrap().receipt;
    let mut ann = Caller::join(&rig, "ann");
    let window = ann.read_lines(FILE, None, Some(1)).unwrap().receipt;
    let (mut widened, twin) = (window.clone(), ann.read("twin.txt").unwrap().receipt);
    widened.ranges = whole.ranges.clone();
    let mut relabelled = twin.clone();
    relabelled.path = path(FILE);
    for (number, receipt) in
        [whole, theirs, window, widened, twin, relabelled].into_iter().enumerate()
    {
        for (kind, actions) in [("write", &write), ("edit", &[edit(FILE)])] {
            let mut request = ann.request(&format!("{kind}-{number}"), actions);
            request.receipts = vec![receipt.clone()];
            assert_eq!(
                code(&ann.link.ask(request)),
                Some(Code::ReadRequired),
                "{kind} {receipt:?}"
            );
        }
    }
    assert_eq!(rig.disk.text(FILE).unwrap(), OLD);
}

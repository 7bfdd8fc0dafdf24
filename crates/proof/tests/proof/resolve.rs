//! A person ends a freeze.

use onepen_proof::{
    Caller, Case, Flavour, Link, Machine, Rig, Scenario,
    files::{Files, without_folders},
    path,
    scenario::{EDITED, OLD, edit},
};
use onepen_protocol::{
    Code, Version,
    change::{ApplyFileChange, Outcome},
    records::{ListChanges, PERSON},
    resolve::{Choice, ReadKept, ResolveFreeze, ShowFreeze},
};

use crate::support::{FILE, killed, publishes};

const SAVED: &str = "one\ntwo\nmore\nthree\nan editor's line\n";

/// A change of three files, killed after two and then edited by somebody else.
fn frozen(flavour: Flavour) -> (Rig, Caller, ApplyFileChange) {
    let last = |step: &onepen_proof::Step| publishes(step) && step.name == "c.txt";
    let (mut rig, mut caller, request) = killed(flavour, Scenario::ThreeFiles, last);
    rig.disk.save(FILE, SAVED);
    rig.start(None);
    caller.rejoin(&rig);
    (rig, caller, request)
}

fn chosen(keep: Choice, current: &Files) -> Files {
    match keep {
        Choice::Current => without_folders(current.clone()),
        Choice::Old => Scenario::before(),
        Choice::New => Scenario::ThreeFiles.after(),
    }
}

#[test]
fn each_choice_is_carried_out_and_journalled_and_every_candidate_stays_in_history() {
    for (flavour, keep) in
        Flavour::ALL.into_iter().flat_map(|it| Choice::ALL.map(|keep| (it, keep)))
    {
        let (rig, mut caller, request) = frozen(flavour);
        let (mut person, wanted) = (Link::person(&rig), chosen(keep, &rig.files()));
        let dilemma = person.resolve(&path("b.txt"), keep);
        assert_eq!((rig.files(), rig.litter(), person.frozen().len()), (wanted, vec![], 0));

        let old = dilemma.files[0].candidates.iter().find(|it| it.choice == Some(Choice::Old));
        assert!(old.unwrap().diff.contains("-an editor's line"), "{dilemma:?}");
        for text in [OLD, EDITED, SAVED] {
            let version = format!("{:?}", Version::of(text.as_bytes()));
            assert_eq!(
                person.ask(ReadKept { path: path(FILE), version }).bytes().unwrap(),
                text.as_bytes()
            );
        }
        let choice = person.ask(ListChanges::default()).changes.remove(0);
        assert_eq!((choice.session.as_str(), choice.kind.as_str()), (PERSON, "resolve"));
        assert!(choice.id.contains(keep.name()), "{choice:?}");

        let outcome = if keep == Choice::New { Outcome::Applied } else { Outcome::Rejected };
        assert_eq!(caller.link.ask(request).outcome, outcome);
        caller.read(FILE).unwrap();
        assert_eq!(caller.change("next", &[edit(FILE)]).refusal, None);
    }
}

#[test]
fn a_session_can_neither_see_nor_end_a_freeze() {
    let (rig, mut caller, _) = frozen(Flavour::Linux);
    let (mut person, path) = (Link::person(&rig), path(FILE));
    let seen = person.ask(ShowFreeze { path: path.clone() }).seen;
    let version = Version::of(OLD.as_bytes()).to_string();
    let refusals = [
        caller.link.call(ShowFreeze { path: path.clone() }).unwrap_err(),
        caller.link.call(ReadKept { path: path.clone(), version }).unwrap_err(),
        caller.link.call(ResolveFreeze { path, keep: Choice::New, seen }).unwrap_err(),
    ];
    assert_eq!(refusals.map(|refusal| refusal.code), [Code::PermissionDenied; 3]);
    assert_eq!(person.frozen().len(), 3);
}

#[test]
fn a_save_while_the_person_decides_is_not_overwritten() {
    let (rig, ..) = frozen(Flavour::Linux);
    let mut person = Link::person(&rig);
    let seen = person.ask(ShowFreeze { path: path(FILE) }).seen;
    rig.disk.save(FILE, "later still\n");
    let refusal = person.call(ResolveFreeze { path: path(FILE), keep: Choice::Old, seen });
    assert_eq!(refusal.unwrap_err().code, Code::PathChanged);
    assert_eq!(
        (rig.disk.text(FILE).unwrap().as_str(), person.frozen().len()),
        ("later still\n", 3)
    );
}

#[test]
fn a_power_cut_at_any_step_of_a_choice_leaves_it_made_or_the_paths_frozen() {
    for (flavour, keep) in Flavour::ALL.into_iter().zip([Choice::Old, Choice::New, Choice::Current])
    {
        for boundary in 0.. {
            let _case = Case(format!("{flavour:?} {keep:?} at boundary {boundary}"));
            let (mut rig, mut caller, request) = frozen(flavour);
            let (mut person, current) = (Link::person(&rig), without_folders(rig.files()));
            let seen = person.ask(ShowFreeze { path: path(FILE) }).seen;
            rig.set_trap(boundary);
            let told = person.try_call(ResolveFreeze { path: path(FILE), keep, seen });
            let cut_short = rig.kill().is_some();
            rig.cut_power();
            rig.start(None);
            let mut person = Link::person(&rig);
            if !person.frozen().is_empty() {
                assert!(told.is_none(), "an acknowledged choice was lost");
                person.resolve(&path(FILE), keep);
            }
            assert_eq!(without_folders(rig.files()), chosen(keep, &current));
            assert_eq!((rig.litter(), person.frozen().len()), (vec![], 0));
            caller.rejoin(&rig);
            assert_eq!(caller.link.ask(request).outcome == Outcome::Applied, keep == Choice::New);
            if !cut_short {
                break;
            }
        }
    }
}

//! What recovery makes of evidence that somebody has touched while the coordinator was down.

use onepen_proof::{
    Caller, Fault, Flavour, Link, Machine, Rig, Scenario, SimDisk,
    scenario::{EDITED, OLD, create, edit},
};
use onepen_protocol::{
    Code,
    change::{ApplyFileChange, Outcome, Reconcile},
};

use crate::support::{FILE, before, code, killed, once_published, publishes, rig};

/// The one file in staging that holds `text`.
fn staged(disk: &SimDisk, text: &str) -> String {
    let mut files = disk.files("/staging").into_iter();
    format!("/staging/{}", files.find(|(_, held)| held == text).expect("a staged file").0)
}

/// Restarts, and returns the change's outcome. Recovery must have left every file alone.
fn recover((rig, caller, request): &mut (Rig, Caller, ApplyFileChange)) -> Outcome {
    let files = rig.files();
    rig.start(None);
    caller.rejoin(rig);
    let outcome = caller.link.ask(request.clone()).outcome;
    assert_eq!(rig.files(), files);
    outcome
}

#[track_caller]
fn assert_freezes(mut crashed: (Rig, Caller, ApplyFileChange)) {
    let staging = crashed.0.disk.files("/staging");
    assert_eq!(recover(&mut crashed), Outcome::Unknown);
    let (rig, mut caller, request) = crashed;
    let frozen = Link::person(&rig).ask(Reconcile {}).frozen;
    assert!(frozen.iter().any(|freeze| freeze.path == *request.actions[0].path()), "{frozen:?}");
    assert_eq!(rig.disk.files("/staging"), staging, "evidence was removed");

    let refusal = caller.change("again", &request.actions).refusal.unwrap();
    assert_eq!(refusal.code, Code::ResourceRecovering);
    assert!(refusal.hint.contains("onepen resolve"), "{refusal}");
    let beside = caller.change("beside", &[create("beside.txt")]);
    assert_eq!(beside.refusal, None);
}

#[test]
fn the_right_hash_on_a_foreign_file_freezes_a_create() {
    for flavour in Flavour::ALL {
        let crashed = killed(flavour, Scenario::Create, once_published());
        crashed.0.disk.save("new/deep/c.txt", EDITED);
        assert_freezes(crashed);
    }
}

#[test]
fn the_right_hash_on_a_foreign_file_freezes_a_replace() {
    let crashed = killed(Flavour::Linux, Scenario::Replace, publishes);
    crashed.0.disk.save(FILE, EDITED);
    crashed.0.disk.remove(&staged(&crashed.0.disk, EDITED));
    assert_freezes(crashed);
}

#[test]
fn a_reused_file_id_with_other_bytes_is_not_the_staged_file() {
    let crashed = killed(Flavour::Windows, Scenario::Create, once_published());
    crashed.0.disk.remove("new/deep/c.txt");
    crashed.0.disk.save("new/deep/c.txt", &EDITED.to_uppercase());
    assert_freezes(crashed);
}

#[test]
fn an_altered_missing_or_copied_old_file_freezes_the_change() {
    let tamperings: [fn(&SimDisk, &str); 3] = [
        |disk, old| disk.overwrite(old, &OLD.to_uppercase()),
        |disk, old| disk.remove(old),
        |disk, old| disk.save(old, OLD),
    ];
    for (flavour, tamper) in
        Flavour::ALL.into_iter().flat_map(|it| tamperings.map(|tamper| (it, tamper)))
    {
        for scenario in [Scenario::Replace, Scenario::Delete] {
            let crashed = killed(flavour, scenario, once_published());
            tamper(&crashed.0.disk, &staged(&crashed.0.disk, OLD));
            assert_freezes(crashed);
        }
    }
}

#[test]
fn staging_swapped_for_a_copy_is_no_evidence() {
    let crashed = killed(Flavour::Linux, Scenario::ThreeFiles, once_published());
    for (name, text) in crashed.0.disk.files("/staging") {
        crashed.0.disk.save(&format!("/staging/{name}"), &text);
    }
    assert_freezes(crashed);
}

#[test]
fn a_swapped_parent_folder_freezes_a_create_though_the_file_moved_along() {
    let mut rig = rig(Flavour::Linux);
    let mut caller = Caller::join(&rig, "ann");
    let request = caller.request("id", &[create("src/c.txt")]);
    before(&rig, once_published(), |_| Some(Fault::Dead));
    assert!(caller.link.try_call(request.clone()).is_none());
    rig.kill();
    rig.disk.rename("src", "elsewhere");
    rig.disk.rename("elsewhere/c.txt", "src/c.txt");
    assert_freezes((rig, caller, request));
}

#[test]
fn a_file_that_somebody_else_moved_is_no_rename_of_ours() {
    let crashed = killed(Flavour::Linux, Scenario::Rename, publishes);
    crashed.0.disk.rename(FILE, "new/c.txt");
    assert_freezes(crashed);
}

#[test]
fn an_intent_that_was_altered_in_the_journal_is_no_evidence() {
    let crashed = killed(Flavour::Linux, Scenario::Replace, publishes);
    crashed.0.tamper("UPDATE intents SET steps = replace(steps, 'src/a.txt', 'src/kept.txt')");
    assert_freezes(crashed);
}

#[test]
fn a_half_published_change_is_not_put_back_over_a_later_save() {
    let crashed = killed(Flavour::Linux, Scenario::ThreeFiles, |step| {
        publishes(step) && step.name == "c.txt"
    });
    assert_eq!(crashed.0.disk.text(FILE).unwrap(), EDITED);
    crashed.0.disk.save(FILE, "saved by an editor\n");
    let (mut rig, mut caller, request) = crashed;
    rig.start(None);
    caller.rejoin(&rig);
    assert_eq!(caller.link.ask(request).outcome, Outcome::Unknown);
    assert_eq!(rig.disk.text(FILE).unwrap(), "saved by an editor\n");
}

#[test]
fn a_save_after_a_published_replace_stays_and_the_change_is_applied() {
    for flavour in Flavour::ALL {
        let mut crashed = killed(flavour, Scenario::Replace, once_published());
        crashed.0.disk.save(FILE, "saved by an editor\n");
        assert_eq!(recover(&mut crashed), Outcome::Applied);
    }
}

#[test]
fn a_save_before_an_unpublished_replace_stays_and_the_change_is_rejected() {
    for flavour in Flavour::ALL {
        let mut crashed = killed(flavour, Scenario::Replace, publishes);
        crashed.0.disk.save(FILE, "saved by an editor\n");
        assert_eq!(recover(&mut crashed), Outcome::Rejected);
    }
}

#[test]
fn a_stranger_s_file_in_staging_is_kept_and_reported() {
    let (mut rig, ..) = killed(Flavour::Linux, Scenario::Replace, publishes);
    let slot = staged(&rig.disk, EDITED);
    rig.disk.save(&slot, "not onepen's\n");
    rig.disk.save("/staging/notes", "nor this\n");
    rig.start(None);
    assert_eq!(Link::person(&rig).ask(Reconcile {}).residue, rig.litter());
    assert_eq!(rig.litter().len(), 2);
}

#[test]
fn a_retry_after_the_parent_folder_is_gone_returns_the_first_result() {
    let mut rig = rig(Flavour::Linux);
    let (mut caller, request) = Scenario::Replace.prepare(&rig);
    let first = caller.link.ask(request.clone());
    rig.disk.remove("src");
    rig.start(None);
    caller.rejoin(&rig);
    let retry = caller.link.ask(request.clone());
    assert_eq!((retry.outcome, retry.files[0].version), (Outcome::Applied, first.files[0].version));
    assert_eq!(rig.disk.mode("src"), None);

    let reused = caller.link.call(caller.request(&request.id, &[edit("b.txt")]));
    let refused = reused.map_or_else(|refusal| Some(refusal.code), |result| code(&result));
    assert_eq!(refused, Some(Code::IdempotencyConflict));
}

#[test]
fn a_put_back_without_an_exchange_that_was_cut_short_is_finished() {
    let last = |step: &onepen_proof::Step| publishes(step) && step.name == "c.txt";
    let (mut rig, ..) = killed(Flavour::Windows, Scenario::ThreeFiles, last);
    before(&rig, |step| step.call == "rename_over", |_| Some(Fault::Dead));
    let _ = rig.boot();
    assert!(!rig.is_alive());
    rig.start(None);
    assert_eq!(Scenario::ThreeFiles.verdict(&rig, None), Some(Outcome::Rejected));
}

#[test]
fn an_old_file_that_is_written_after_its_change_has_landed_is_not_cleared_away() {
    let rig = rig(Flavour::Linux);
    let (mut caller, request) = Scenario::Replace.prepare(&rig);
    // An editor that had the file open goes on writing to it, wherever it has moved.
    before(&rig, once_published(), |disk| {
        disk.overwrite(&staged(disk, OLD), "written late\n");
        None
    });
    assert_eq!(caller.link.ask(request).outcome, Outcome::Applied);
    assert_eq!(rig.disk.files("/staging").into_values().collect::<Vec<_>>(), ["written late\n"]);
    assert_eq!(Link::person(&rig).ask(Reconcile {}).residue, rig.litter());
}

//! What a caller has been told outlives a power cut, whatever an editor does afterwards.

use onepen_disk::Disk;
use onepen_proof::{Caller, Fault, Flavour, Link, Machine, Rig, Scenario, path, scenario::rename};
use onepen_protocol::{
    Version,
    change::Outcome,
    mail::{FetchMail, SendMessage},
    resolve::{Choice, ReadKept, ShowFreeze},
};

use crate::support::{FILE, before, killed, once_published, publishes, rig};

/// Loses all that was not flushed, and starts again after `meanwhile`.
fn blackout(rig: &mut Rig, meanwhile: impl Fn(&Rig)) {
    rig.kill();
    rig.unwatch();
    rig.cut_power_harshly();
    meanwhile(rig);
    rig.start(None);
}

fn kept(rig: &Rig, text: &str) -> bool {
    let version = Version::of(text.as_bytes()).to_string();
    Link::person(rig).call(ReadKept { path: path(FILE), version }).is_ok()
}

#[test]
fn an_applied_change_stays_applied_though_its_file_is_then_removed() {
    let mut rig = rig(Flavour::Linux);
    let (mut caller, request) = Scenario::Create.prepare(&rig);
    caller.link.ask(request.clone());
    blackout(&mut rig, |rig| rig.disk.remove("new"));
    caller.rejoin(&rig);
    assert_eq!(caller.link.ask(request).outcome, Outcome::Applied);
}

#[test]
fn a_change_that_recovery_rejected_stays_rejected_though_its_file_is_then_saved() {
    let (mut rig, mut caller, request) = killed(Flavour::Linux, Scenario::Delete, publishes);
    rig.start(None);
    blackout(&mut rig, |rig| rig.disk.save(FILE, "saved\n"));
    caller.rejoin(&rig);
    assert_eq!(caller.link.ask(request).outcome, Outcome::Rejected);
}

#[test]
fn a_rename_into_new_folders_is_durable_with_all_of_them() {
    let mut rig = rig(Flavour::Linux);
    let (mut caller, _) = Scenario::Rename.prepare(&rig);
    assert_eq!(caller.change("id", &[rename(FILE, "new/deep/c.txt")]).refusal, None);
    let files = rig.files();
    blackout(&mut rig, |_| {});
    assert_eq!(rig.files(), files);
}

#[test]
fn a_rename_whose_folders_are_flushed_has_its_witness() {
    let flushed = std::sync::atomic::AtomicBool::new(false);
    let after_the_folders = move |step: &onepen_proof::Step| {
        flushed.fetch_or(step.call == "flush_dir", std::sync::atomic::Ordering::SeqCst)
            && step.call == "write"
    };
    let (mut rig, ..) = killed(Flavour::Linux, Scenario::Rename, after_the_folders);
    blackout(&mut rig, |_| {});
    assert_eq!(Scenario::Rename.verdict(&rig, None), Some(Outcome::Applied));
}

#[test]
fn bytes_that_a_put_back_displaced_are_durable_before_they_leave_staging() {
    let mut rig = rig(Flavour::Linux);
    let (mut caller, request) = Scenario::Replace.prepare(&rig);
    let (disk, saves) = (rig.disk.clone(), parking_lot::Mutex::new(vec!["second\n", "first\n"]));
    rig.watch(move |step| {
        saves.lock().pop_if(|_| publishes(step)).inspect(|text| disk.save(FILE, text));
        // The put-back's first flush is of staging, which makes the removal durable.
        (step.call == "write" && disk.files("/staging").is_empty()).then_some(Fault::Dead)
    });
    assert!(caller.link.try_call(request).is_none());
    blackout(&mut rig, |_| {});
    assert!(kept(&rig, "second\n"));
}

#[test]
fn a_put_back_does_not_come_undone_though_the_publication_had_reached_the_disk() {
    let mut rig = rig(Flavour::Linux);
    let (mut caller, request) = Scenario::Replace.prepare(&rig);
    let (disk, saved) = (rig.disk.clone(), std::sync::Once::new());
    rig.watch(move |step| {
        if publishes(step) {
            saved.call_once(|| disk.save(FILE, "saved\n"));
            disk.flush_dir(&disk.staging()).unwrap();
        }
        None
    });
    assert_eq!(caller.link.ask(request).outcome, Outcome::Rejected);
    blackout(&mut rig, |_| {});
    assert_eq!(rig.disk.text(FILE).unwrap(), "saved\n");
}

#[test]
fn a_flush_that_failed_for_an_earlier_coordinator_loses_no_later_change() {
    let mut rig = rig(Flavour::Linux);
    let (mut caller, request) = Scenario::Replace.prepare(&rig);
    rig.kill();
    let failed = std::sync::atomic::AtomicBool::new(false);
    rig.watch(move |step| {
        let flushes = step.call == "sync";
        let has_failed = failed.fetch_or(flushes, std::sync::atomic::Ordering::SeqCst);
        if has_failed { Some(Fault::Dead) } else { flushes.then_some(Fault::Io) }
    });
    rig.boot().unwrap_err();
    rig.unwatch();
    rig.start(None);
    caller.rejoin(&rig);
    let told = caller.link.ask(request).outcome;
    blackout(&mut rig, |_| {});
    assert_eq!(Scenario::Replace.verdict(&rig, Some(told)), Some(Outcome::Applied));
}

#[test]
fn a_candidate_that_a_person_was_shown_stays_saved() {
    let (mut rig, ..) = killed(Flavour::Linux, Scenario::Delete, publishes);
    rig.disk.save(FILE, "shown\n");
    rig.start(None);
    Link::person(&rig).ask(ShowFreeze { path: path(FILE) });
    blackout(&mut rig, |rig| rig.disk.save(FILE, "later\n"));
    assert!(kept(&rig, "shown\n"));
}

#[test]
fn an_unflushed_rename_that_a_person_keeps_stays() {
    let (mut rig, ..) = killed(Flavour::Linux, Scenario::Rename, once_published());
    rig.start(None);
    Link::person(&rig).resolve(&path(FILE), Choice::Current);
    blackout(&mut rig, |_| {});
    assert_eq!(Scenario::Rename.verdict(&rig, None), Some(Outcome::Applied));
}

#[test]
fn a_replace_that_had_only_linked_the_old_file_is_rejected_though_its_file_is_then_saved() {
    for seed in 0..32 {
        let mut rig = Rig::new(Flavour::Windows, seed, &Scenario::before());
        rig.start(None);
        let (mut caller, request) = Scenario::Replace.prepare(&rig);
        before(&rig, publishes, |_| Some(Fault::Dead));
        assert!(caller.link.try_call(request.clone()).is_none());
        rig.kill();
        rig.cut_power();
        rig.disk.save(FILE, "an editor's\n");
        rig.start(None);
        caller.rejoin(&rig);
        assert_eq!(caller.link.ask(request).outcome, Outcome::Rejected, "seed {seed}");
    }
}

#[test]
fn an_acknowledged_message_arrives() {
    let mut rig = rig(Flavour::Linux);
    let [mut ann, mut bob] = ["ann", "bob"].map(|name| Caller::join(&rig, name));
    ann.link.ask(SendMessage { request_id: "id".into(), to: "bob".into(), text: "hello".into() });
    blackout(&mut rig, |_| {});
    bob.rejoin(&rig);
    assert_eq!(bob.link.ask(FetchMail {}).messages[0].text, "hello");
}

#[test]
fn no_two_coordinators_have_one_epoch() {
    let mut rig = rig(Flavour::Linux);
    rig.start(None);
    let epoch = |rig: &Rig| {
        Link::person(rig).ask(onepen_protocol::records::GetStatus {}).coordinator.unwrap().epoch
    };
    let first = epoch(&rig);
    blackout(&mut rig, |_| {});
    assert!(epoch(&rig) > first);
}

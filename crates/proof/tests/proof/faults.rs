//! Each storage call of a change fails in turn, in each way that it can, once or from then on.

use std::time::Duration;

use onepen_proof::{
    Caller, Case, Fault, Flavour, Link, Machine, Rig, Scenario, Store, Strike, Weather,
    files::without_folders, scenario::edit,
};
use onepen_protocol::{
    Code,
    change::{MutationStatus, Outcome, Reconcile},
};

use crate::support::{FILE, before};

/// Returns false if the change made too few calls for the strike.
fn suffer(flavour: Flavour, scenario: Scenario, strike: Strike) -> bool {
    let mut case = Case(format!("{flavour:?} {scenario:?} {strike:?}"));
    let mut rig = Rig::new(flavour, strike.after as u64, &Scenario::before());
    rig.start(None);
    let ((mut caller, request), mut person) = (scenario.prepare(&rig), Link::person(&rig));
    let weather = Weather::over(&rig);
    weather.lock().strike = Some(strike);
    let reply = caller.link.call(request.clone());
    let Some(struck) = weather.lock().struck.clone() else { return false };
    case.0 += &format!(" at {struck}: {reply:?}");

    let told = reply.as_ref().ok().map(|result| result.outcome);
    let code = reply.map_or_else(Some, |result| result.refusal).map(|refusal| refusal.code);
    match told {
        Some(Outcome::Applied) => assert_eq!(rig.files(), scenario.after()),
        Some(Outcome::Rejected) | None => {
            assert_eq!(code, Some(Code::StorageError));
            assert_eq!(without_folders(rig.files()), Scenario::before());
        }
        Some(Outcome::Unknown) => {
            assert_eq!(code, Some(Code::OutcomeUnknown));
            // Calls that only report failure, and staged files that stop short, spare recovery.
            let spared =
                strike.store == Store::Tree && matches!(strike.fault, Fault::Late | Fault::Short);
            if strike.lasting && !spared {
                let thawed = person.call(Reconcile {}).is_ok_and(|now| now.frozen.is_empty());
                assert!(!thawed, "reconcile unfroze a path while the fault lasted");
                let read = caller.read(request.actions[0].path().as_str());
                assert_eq!(read.unwrap_err().code, Code::ResourceRecovering);
            }
        }
    }

    // Nobody does anything but wait.
    weather.lock().clear();
    rig.wait(Duration::from_secs(10));
    let verdict = scenario.verdict(&rig, told);
    assert_ne!(verdict, Some(Outcome::Unknown), "still frozen after the fault has ended");
    scenario.finish(&rig, &mut caller, &request, verdict);

    // A flush that failed must not take later, acknowledged work with it.
    rig.kill();
    rig.cut_power();
    rig.start(None);
    assert_eq!((rig.files(), Link::person(&rig).frozen().len()), (scenario.after(), 0));
    caller.rejoin(&rig);
    assert_eq!(caller.link.ask(request).outcome, verdict.unwrap_or(Outcome::Applied));
    true
}

fn fail_each_call(store: Store, faults: &[Fault], flavour: Flavour, scenarios: &[Scenario]) {
    let mut cases = 0;
    for (&scenario, &fault) in
        scenarios.iter().flat_map(|it| faults.iter().map(move |fault| (it, fault)))
    {
        for lasting in [false, true] {
            let strike = |after| Strike { store, fault, after, lasting };
            cases += (0..).take_while(|after| suffer(flavour, scenario, strike(*after))).count();
        }
    }
    println!("{store:?} on {flavour:?}: {cases} cases");
    assert!(cases > 200, "only {cases} cases");
}

#[test]
fn no_failing_disk_call_loses_or_tears_a_file() {
    fail_each_call(Store::Tree, &Fault::ALL, Flavour::Linux, &Scenario::ALL);
}

#[test]
fn no_failing_disk_call_loses_or_tears_a_file_without_an_exchange() {
    let replacing = [Scenario::Replace, Scenario::ThreeFiles];
    fail_each_call(Store::Tree, &Fault::ALL, Flavour::Windows, &replacing);
}

#[test]
fn no_failing_journal_call_loses_or_tears_a_file() {
    // SQLite's own VFS reports `EROFS` as it does `EIO`.
    let faults = [Fault::Full, Fault::Io, Fault::Short, Fault::Late];
    fail_each_call(
        Store::Journal,
        &faults,
        Flavour::Linux,
        &[Scenario::Rename, Scenario::ThreeFiles],
    );
}

#[test]
fn a_file_that_a_scanner_holds_open_refuses_the_whole_change() {
    for held in ["src/a.txt", "b.txt"] {
        let rig = crate::support::rig(Flavour::Windows);
        let (mut caller, request) = Scenario::ThreeFiles.prepare(&rig);
        rig.disk.hold(held);
        let told = caller.link.ask(request.clone()).outcome;
        assert_eq!((told, rig.files()), (Outcome::Rejected, Scenario::before()));
        rig.disk.let_go();
        rig.wait(Duration::from_secs(10));
        Scenario::ThreeFiles.finish(&rig, &mut caller, &request, Some(told));
    }
}

#[test]
fn a_failed_flush_of_the_journal_does_not_lose_the_commits_after_it() {
    for restarts in [false, true] {
        let mut rig = crate::support::rig(Flavour::Linux);
        let (mut caller, request) = Scenario::Replace.prepare(&rig);
        // A session's arrival is logged without a flush, so the flush that fails takes it along.
        let _bob = Caller::join(&rig, "bob");
        before(&rig, |step| step.call == "sync", |_| Some(Fault::Io));
        caller.link.call(MutationStatus { id: "fails".into() }).unwrap_err();
        if restarts {
            rig.start(None);
            caller.rejoin(&rig);
        }
        let told = caller.link.ask(request).outcome;
        rig.kill();
        rig.cut_power_harshly();
        rig.start(None);
        assert_eq!(Scenario::Replace.verdict(&rig, Some(told)), Some(Outcome::Applied));
    }
}

#[test]
fn a_second_name_that_is_left_in_staging_does_not_bar_the_next_edit() {
    for editor_saves in [false, true] {
        let rig = crate::support::rig(Flavour::Windows);
        let (mut caller, request) = Scenario::Replace.prepare(&rig);
        let disk = rig.disk.clone();
        rig.watch(move |step| {
            if step.call == "link" && editor_saves {
                disk.save(FILE, "saved\ntwo\n");
            }
            matches!(step.call, "rename_over" | "remove_file").then_some(Fault::Full)
        });
        assert_eq!(caller.link.ask(request).outcome, Outcome::Rejected);
        rig.unwatch();
        caller.read(FILE).unwrap();
        assert_eq!(caller.change("next", &[edit(FILE)]).refusal, None);
        assert_eq!(rig.litter(), [""; 0]);
    }
}

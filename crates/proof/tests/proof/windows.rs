//! What Windows does and Wine does not, on the simulated disk: scanners, junctions and reused ids.
//! Also the part of the kill matrix that Wine has time for.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use onepen_proof::{
    Case, Flavour, Machine, Rig, Scenario, SimDisk, Store,
    files::{files, without_folders},
    scenario::{EDITED, OLD, create, delete, edit, rename},
};
use onepen_protocol::{Code, change::Outcome};
use parking_lot::Mutex;

use crate::support::{FILE, before, code, rig};

/// As long as [`OLD`], so that only the bytes tell them apart.
const SAVED: &str = "ONE\ntwo\nTHREE\n";

/// Lets `outside` act just before the disk call with this number, and gives that call's name once
/// it has. At every call, [`FILE`] must be there if `keeps_file`.
fn at_call(
    rig: &Rig,
    number: usize,
    keeps_file: bool,
    outside: fn(&SimDisk),
) -> Arc<OnceLock<&'static str>> {
    let (disk, calls, met) = (rig.disk.clone(), Mutex::new(0..), Arc::new(OnceLock::new()));
    let call = met.clone();
    rig.watch(move |step| {
        assert!(!keeps_file || disk.text(FILE).is_some(), "the name is missing before {step}");
        if step.store == Store::Tree && calls.lock().next() == Some(number) {
            call.set(step.call).unwrap();
            outside(&disk);
        }
        None
    });
    met
}

fn hold_all(disk: &SimDisk, folder: &str) {
    let held = without_folders(disk.files(folder));
    held.keys().for_each(|name| disk.hold(&format!("{folder}/{name}")));
}

#[test]
fn a_scanner_that_takes_hold_at_any_moment_costs_no_file_and_no_name() {
    let scans: [fn(&SimDisk); 3] = [
        |disk| hold_all(disk, "/staging"),
        |disk| hold_all(disk, "src"),
        |disk| hold_all(disk, "/root"),
    ];
    let mut outcomes = Vec::new();
    for (scenario, scan) in Scenario::ALL.into_iter().flat_map(|it| scans.map(|scan| (it, scan))) {
        for number in 0.. {
            let rig = rig(Flavour::Windows);
            let (mut caller, request) = scenario.prepare(&rig);
            let met = at_call(&rig, number, scenario.after().contains_key(FILE), scan);
            let result = caller.link.ask(request.clone());
            let Some(call) = met.get() else { break };
            let _case =
                Case(format!("{scenario:?}, held before call {number}, {call}: {result:?}"));
            match result.outcome {
                Outcome::Applied => assert_eq!(rig.files(), scenario.after()),
                Outcome::Rejected => {
                    assert_eq!(code(&result), Some(Code::PermissionDenied));
                    assert_eq!(rig.files(), Scenario::before());
                }
                // The scanner forbids a put-back too, which only a change of several files needs.
                Outcome::Unknown => {
                    assert!(matches!(scenario, Scenario::ThreeFiles | Scenario::MoveAndEdit))
                }
            }
            rig.disk.let_go();
            rig.wait(Duration::from_secs(10));
            let verdict = scenario.verdict(&rig, Some(result.outcome));
            assert_ne!(verdict, Some(Outcome::Unknown), "still frozen after the scan");
            scenario.finish(&rig, &mut caller, &request, verdict);
            outcomes.push(result.outcome);
        }
    }
    assert!(outcomes.contains(&Outcome::Applied) && outcomes.contains(&Outcome::Rejected));
}

/// docs/platforms.md names this window.
#[test]
fn an_editors_save_is_lost_only_between_the_link_and_the_rename() {
    let lost_before = |flavour| {
        let mut calls = Vec::new();
        for number in 0.. {
            let rig = rig(flavour);
            let (mut caller, request) = Scenario::Replace.prepare(&rig);
            let met = at_call(&rig, number, true, |disk| disk.save(FILE, SAVED));
            caller.link.ask(request);
            let Some(call) = met.get() else { break };
            if rig.disk.text(FILE).unwrap() == EDITED {
                calls.push(*call);
            }
        }
        calls
    };
    assert_eq!(lost_before(Flavour::Windows), ["read", "rename_over"]);
    assert_eq!(lost_before(Flavour::MacOs), [""; 0]);
}

#[test]
fn a_new_file_with_the_id_and_the_size_of_the_old_one_is_not_taken_for_it() {
    for scenario in [Scenario::Replace, Scenario::Delete, Scenario::Rename] {
        let rig = rig(Flavour::Windows);
        let (mut caller, request) = scenario.prepare(&rig);
        let make_anew = |disk: &SimDisk| {
            disk.remove(FILE);
            disk.save(FILE, SAVED);
            None
        };
        before(&rig, |step| step.call == "sync", make_anew);
        assert_eq!(code(&caller.link.ask(request)), Some(Code::PathChanged), "{scenario:?}");
        assert_eq!(rig.disk.text(FILE).unwrap(), SAVED);
    }
}

#[test]
fn no_action_passes_through_a_junction() {
    let rig = rig(Flavour::Windows);
    let (mut caller, _) = Scenario::Replace.prepare(&rig);
    rig.disk.save("/outside/a.txt", OLD);
    rig.disk.symlink("Door", "../outside");
    let tree = rig.files();
    let actions = [
        edit("door/a.txt"),
        delete("DOOR/a.txt"),
        create("door/new.txt"),
        rename(FILE, "door/new.txt"),
        delete("door"),
    ];
    for (id, action) in actions.into_iter().enumerate() {
        let result = caller.change(&id.to_string(), &[action]);
        assert_eq!(code(&result), Some(Code::PathNotAllowed), "action {id}: {result:?}");
    }
    assert_eq!((rig.files(), rig.disk.files("/outside")), (tree, files(&[("a.txt", OLD)])));
}

#[test]
fn a_folder_that_becomes_a_junction_at_any_moment_leads_no_change_outside() {
    let swap = |disk: &SimDisk| {
        disk.rename("src", "moved");
        disk.symlink("src", "../outside");
    };
    for scenario in [Scenario::Replace, Scenario::Delete, Scenario::Rename] {
        for number in 0.. {
            let rig = rig(Flavour::Windows);
            rig.disk.save("/outside/a.txt", OLD);
            let (mut caller, request) = scenario.prepare(&rig);
            let met = at_call(&rig, number, false, swap);
            let result = caller.link.ask(request);
            let Some(call) = met.get() else { break };
            let _case = Case(format!("{scenario:?}, swapped before {call}: {result:?}"));
            assert_eq!(rig.disk.files("/outside"), files(&[("a.txt", OLD)]));
            let is_untouched = rig.disk.text("moved/a.txt").as_deref() == Some(OLD);
            assert_eq!(is_untouched, result.outcome == Outcome::Rejected);
        }
    }
}

/// `crashes.rs` pairs each boundary with every one of its recovery. This pairs it with one.
#[cfg(windows)]
#[test]
fn a_kill_at_each_boundary_recovers_on_the_real_disk() {
    use onepen_proof::{Crashes, process::RealMachine};

    let kill_at_each = |scenario| {
        let mut crashes = Crashes::default();
        let reaches = |&at: &usize| {
            let mut machine = RealMachine::new(crate::support::binary(), &Scenario::before());
            crashes.case(&mut machine, scenario, [at, at % 3], [false; 3])[0]
        };
        let boundaries = (0..).take_while(reaches).count();
        println!("{scenario:?}, {boundaries} boundaries: {crashes}");
        assert!(boundaries > 5 && crashes.applied > 0 && crashes.undone > 0, "{crashes}");
    };
    std::thread::scope(|scope| {
        for scenario in Scenario::ALL {
            scope.spawn(move || kill_at_each(scenario));
        }
    });
}

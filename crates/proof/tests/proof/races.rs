//! An outside program acts while a call waits for its lock, or in the middle of a change.

use std::{
    sync::{
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::Duration,
};

use onepen_proof::{
    Caller, Case, Fault, Flavour, Link, Machine, Rig, Scenario, SimDisk, Step,
    files::files,
    process::PATIENCE,
    scenario::{OLD, delete, edit},
};
use onepen_protocol::{Code, Version, change::Outcome, records::ListChanges};

use crate::support::{FILE, before, code, publishes, rig};

const SAVED: &str = "ONE\ntwo\nTHREE\n";

/// Ways to put another file, or other bytes, at [`FILE`].
const REPLACEMENTS: [fn(&SimDisk); 4] = [
    |disk| disk.save(FILE, SAVED),
    |disk| disk.save(FILE, OLD),
    |disk| disk.overwrite(FILE, SAVED),
    |disk| disk.remove(FILE),
];

/// Lets `outside` act at one call of a scenario. The change must be refused, and the tree must be
/// just what the outside program alone would have left.
#[track_caller]
fn assert_outside_wins(
    flavour: Flavour,
    scenario: Scenario,
    moment: fn(&Step) -> bool,
    outside: fn(&SimDisk),
) {
    let alone = Rig::new(flavour, 0, &Scenario::before());
    outside(&alone.disk);
    let _case = Case(format!("{flavour:?} {scenario:?} against {:?}", alone.files()));
    let mut rig = rig(flavour);
    let (mut caller, request) = scenario.prepare(&rig);
    before(&rig, moment, move |disk| {
        outside(disk);
        None
    });
    let result = caller.link.ask(request);
    assert_eq!((result.outcome, code(&result)), (Outcome::Rejected, Some(Code::PathChanged)));
    assert_eq!((rig.files(), rig.litter()), (alone.files(), vec![]));
    rig.kill();
    rig.cut_power_harshly();
    assert_eq!(rig.files(), alone.files(), "the put-back was not durable");
}

const CHANGING: [Scenario; 5] = [
    Scenario::Replace,
    Scenario::Delete,
    Scenario::Rename,
    Scenario::MoveAndEdit,
    Scenario::ThreeFiles,
];

#[test]
fn a_file_replaced_after_the_checks_is_never_overwritten_or_deleted() {
    for flavour in Flavour::ALL {
        for (scenario, outside) in
            CHANGING.into_iter().flat_map(|it| REPLACEMENTS.map(|by| (it, by)))
        {
            assert_outside_wins(flavour, scenario, |step| step.call == "sync", outside);
        }
    }
}

#[test]
fn a_file_replaced_just_before_the_atomic_call_is_put_back() {
    for flavour in Flavour::ALL {
        for (scenario, outside) in
            CHANGING.into_iter().flat_map(|it| REPLACEMENTS.map(|by| (it, by)))
        {
            // Without an exchange the link is the last call that can see a save.
            assert_outside_wins(
                flavour,
                scenario,
                |step| publishes(step) || step.call == "link",
                outside,
            );
        }
    }
}

#[test]
fn a_put_back_that_reports_a_fault_is_made_exactly_once() {
    for flavour in Flavour::ALL {
        for scenario in [Scenario::Replace, Scenario::Delete, Scenario::Rename] {
            for fault in [Fault::Io, Fault::Late] {
                let _case = Case(format!("{flavour:?} {scenario:?} {fault:?}"));
                let rig = rig(flavour);
                let (mut caller, request) = scenario.prepare(&rig);
                let (disk, calls) = (rig.disk.clone(), AtomicUsize::new(0));
                rig.watch(move |step| {
                    match publishes(step).then(|| calls.fetch_add(1, SeqCst))? {
                        0 => {
                            disk.overwrite(FILE, SAVED);
                            None
                        }
                        call => (call == 1).then_some(fault),
                    }
                });
                assert_eq!(caller.link.ask(request.clone()).outcome, Outcome::Unknown);
                rig.wait(Duration::from_secs(10));
                assert_eq!(caller.link.ask(request).outcome, Outcome::Rejected);
                assert_eq!((rig.disk.text(FILE).unwrap(), rig.litter()), (SAVED.into(), vec![]));
            }
        }
    }
}

#[test]
fn a_file_that_appears_just_before_a_create_or_a_move_is_never_overwritten() {
    for flavour in Flavour::ALL {
        assert_outside_wins(flavour, Scenario::Create, publishes, |disk| {
            disk.save("new/deep/c.txt", SAVED)
        });
        for scenario in [Scenario::Rename, Scenario::ThreeFiles] {
            assert_outside_wins(flavour, scenario, publishes, |disk| disk.save("new/c.txt", SAVED));
        }
    }
}

#[test]
fn a_parent_folder_swapped_after_the_checks_refuses_the_change() {
    let swaps: [fn(&SimDisk); 2] = [
        |disk| {
            disk.rename("src", "elsewhere");
            disk.rename("elsewhere/a.txt", FILE);
        },
        |disk| {
            disk.rename("src", "elsewhere");
            disk.symlink("src", "elsewhere");
        },
    ];
    for (scenario, swap) in CHANGING.into_iter().flat_map(|it| swaps.map(|swap| (it, swap))) {
        assert_outside_wins(Flavour::Linux, scenario, |step| step.call == "sync", swap);
    }
}

#[test]
fn a_work_tree_that_appears_around_the_target_refuses_the_change() {
    let rig = rig(Flavour::Linux);
    let (mut caller, request) = Scenario::Replace.prepare(&rig);
    before(
        &rig,
        |step| step.call == "sync",
        |disk| {
            disk.save("src/.git", "gitdir: elsewhere\n");
            None
        },
    );
    assert_eq!(code(&caller.link.ask(request)), Some(Code::WorkspaceOverlap));
    assert_eq!(rig.disk.text(FILE).unwrap(), OLD);
}

#[test]
fn a_staged_file_that_was_swapped_is_not_published() {
    for flavour in Flavour::ALL {
        for scenario in [Scenario::Create, Scenario::Replace] {
            let rig = rig(flavour);
            let (mut caller, request) = scenario.prepare(&rig);
            before(
                &rig,
                |step| step.call == "sync",
                |disk| {
                    disk.files("/staging")
                        .keys()
                        .for_each(|name| disk.save(&format!("/staging/{name}"), SAVED));
                    None
                },
            );
            assert_eq!(caller.link.ask(request).outcome, Outcome::Rejected);
            assert_eq!(rig.files(), Scenario::before());
        }
    }
}

#[test]
fn a_save_that_a_put_back_displaces_is_kept_in_history() {
    let rig = rig(Flavour::Linux);
    let (mut caller, request) = Scenario::Replace.prepare(&rig);
    let (disk, saves) = (rig.disk.clone(), parking_lot::Mutex::new(vec!["second\n", "first\n"]));
    rig.watch(move |step| {
        saves.lock().pop_if(|_| publishes(step)).inspect(|text| disk.save(FILE, text));
        None
    });
    assert_eq!(code(&caller.link.ask(request)), Some(Code::PathChanged));
    assert_eq!(rig.disk.text(FILE).unwrap(), "first\n");
    let change = Link::person(&rig).ask(ListChanges::default()).changes.remove(0);
    assert!(change.kept.iter().any(|kept| kept.version == Version::of(b"second\n")), "{change:?}");
}

#[test]
fn a_file_replaced_while_a_call_waits_for_its_lock_is_never_overwritten_or_deleted() {
    for action in [edit("a.txt"), delete("a.txt")] {
        let mut rig = Rig::new(Flavour::Linux, 0, &files(&[("a.txt", OLD), ("z.txt", OLD)]));
        rig.start(None);
        let [mut holder, mut waiter] = ["ann", "bob"].map(|name| Caller::join(&rig, name));
        holder.read("z.txt").unwrap();
        waiter.read("a.txt").unwrap();
        waiter.read("z.txt").unwrap();
        let (events, heard) = mpsc::channel();
        let (go, gate) = mpsc::channel::<()>();
        let (gate, main) = (parking_lot::Mutex::new(gate), thread::current().id());
        rig.watch(move |step| {
            if thread::current().id() == main && step.name == "z.txt" {
                let _ = events.send("the waiter has looked at a.txt");
            } else if thread::current().id() != main && publishes(step) {
                let _ = events.send("the holder has the lock");
                let _ = gate.lock().recv();
            }
            None
        });
        let (disk, (locked, is_locked)) = (&rig.disk, mpsc::channel());
        let result = thread::scope(|scope| {
            // The holder's edit is of another line, so that only the outside program is in the way.
            let mut other_line = edit("z.txt");
            if let onepen_protocol::change::Action::Edit { old, new, .. } = &mut other_line {
                (*old, *new) = ("three".into(), "3".into());
            }
            scope.spawn(move || holder.change("holds", &[other_line]));
            scope.spawn(move || {
                locked.send(heard.recv_timeout(PATIENCE).unwrap()).unwrap();
                heard.recv_timeout(PATIENCE).unwrap();
                // The same bytes, so that only the file's identity gives it away.
                disk.save("a.txt", OLD);
                drop(go);
            });
            is_locked.recv().unwrap();
            waiter.change("waits", &[action, edit("z.txt")])
        });
        assert_eq!(code(&result), Some(Code::PathChanged));
        assert_eq!(rig.files(), files(&[("a.txt", OLD), ("z.txt", "one\ntwo\n3\n")]));
    }
}

#[test]
fn a_save_that_can_be_seen_in_time_is_not_displaced_even_for_a_moment() {
    for (flavour, moment) in [(Flavour::Linux, "sync"), (Flavour::Windows, "link")] {
        let rig = rig(flavour);
        let (mut caller, request) = Scenario::Replace.prepare(&rig);
        let (disk, save) = (rig.disk.clone(), std::sync::Once::new());
        rig.watch(move |step| {
            assert!(!publishes(step), "{step}");
            if step.call == moment {
                save.call_once(|| disk.save(FILE, SAVED));
            }
            None
        });
        assert_eq!(code(&caller.link.ask(request)), Some(Code::PathChanged));
    }
}

//! Real coordinators whose state is damaged, or deleted under them.

use std::{fs, path::PathBuf};

use onepen_proof::{Link, Machine, Scenario, process::RealMachine};
use onepen_protocol::session::Stop;

use crate::support::binary;

/// A tree with one applied change, and the journal of its stopped coordinator.
fn stopped() -> (RealMachine<'static>, PathBuf) {
    let machine = RealMachine::new(binary(), &Scenario::before());
    let server = machine.spawn(None, false);
    assert_eq!(server.report().unwrap(), "listening");
    let (mut caller, request) = Scenario::Replace.prepare(&machine);
    caller.link.ask(request);
    drop(caller);
    Link::person(&machine).ask(Stop {});
    while server.report().is_some() {}
    let journal = machine.workspace().state_dir().unwrap().join("journal.db");
    // Closing its last connection moves the whole log into the one file.
    rusqlite::Connection::open(&journal).unwrap().execute_batch("PRAGMA user_version").unwrap();
    (machine, journal)
}

#[test]
fn a_damaged_zeroed_or_newer_journal_is_refused_by_name_and_left_as_it_is() {
    type Damage = fn(&mut Vec<u8>);
    let damages: [(Damage, &str); 6] = [
        (|bytes| bytes.fill(0), "move its folder aside"),
        (|bytes| bytes.clear(), "move its folder aside"),
        (|bytes| bytes.truncate(bytes.len() / 2), "move its folder aside"),
        (|bytes| bytes[4096..].fill(0xa5), "move its folder aside"),
        (|bytes| *bytes = b"not a database\n".repeat(500), "move its folder aside"),
        // The header keeps `user_version` at offset 60.
        (|bytes| bytes[60..64].copy_from_slice(&999u32.to_be_bytes()), "Upgrade onepen"),
    ];
    for (damage, way_out) in damages {
        let (mut machine, journal) = stopped();
        let mut bytes = fs::read(&journal).unwrap();
        damage(&mut bytes);
        fs::write(&journal, &bytes).unwrap();
        let refusal = machine.spawn(None, false).report().unwrap();
        let told = ["STORAGE_ERROR", "journal.db", way_out].map(|part| refusal.contains(part));
        assert_eq!(told, [true; 3], "{refusal}");
        assert!(fs::read(&journal).unwrap() == bytes, "the journal was changed: {refusal}");

        let state = journal.parent().unwrap();
        fs::rename(state, state.with_extension("aside")).unwrap();
        machine.start(None);
        assert_eq!(machine.files(), Scenario::Replace.after());
    }
}

/// Windows does not let anybody delete the files that a coordinator has open.
#[cfg(unix)]
#[test]
fn a_paused_coordinator_whose_state_is_deleted_is_not_joined_by_a_second_and_then_leaves() {
    for boundary in [0, 4] {
        let mut machine = RealMachine::new(binary(), &Scenario::before());
        let mut first = machine.spawn(None, false);
        assert_eq!(first.report().unwrap(), "listening");
        let (mut caller, request) = Scenario::Replace.prepare(&machine);
        first.set_trap(Some(boundary));
        let sending = std::thread::spawn(move || caller.link.try_call(request));
        assert!(first.report().unwrap().starts_with("halted"));

        fs::remove_dir_all(machine.home()).unwrap();
        fs::remove_dir_all(machine.root().join(".git/onepen")).unwrap();
        assert_eq!(machine.spawn(None, false).report().unwrap(), "held");

        first.set_trap(None);
        let told = sending.join().unwrap().and_then(Result::ok).map(|result| result.outcome);
        assert_ne!(told, Some(onepen_protocol::change::Outcome::Applied));
        assert!(first.report().unwrap().starts_with("left"));
        while first.report().is_some() {}
        machine.start(None);
        let (mut caller, request) = Scenario::Replace.prepare(&machine);
        assert_eq!(caller.link.ask(request).refusal, None);
        assert_eq!(machine.files(), Scenario::Replace.after());
    }
}

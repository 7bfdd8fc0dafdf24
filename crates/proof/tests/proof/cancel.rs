//! The real client is cancelled before and after it has dispatched a change to a real coordinator.

use std::thread;

use onepen_client::{Cancel, Link, Start};
use onepen_proof::{Machine, Scenario, process::RealMachine};
use onepen_protocol::{
    Code,
    change::{ApplyFileChange, Outcome},
    records::ListChanges,
    session::{Role, Who},
};

use crate::support::binary;

#[test]
fn a_cancel_before_dispatch_sends_nothing_and_one_after_it_still_learns_the_outcome() {
    let machine = RealMachine::new(binary(), &Scenario::before());
    let mut server = machine.spawn(None, false);
    assert_eq!(server.report().unwrap(), "listening");
    let role = Role::Session { who: Who::default(), resume: None, watching: Vec::new() };
    let link = Link::new(machine.workspace(), role, Start::Never);
    link.welcome().unwrap();
    let send = |id: &str, cancel: &Cancel| {
        let (actions, receipts, claims) = (Scenario::Create.actions(), Vec::new(), Vec::new());
        let request = ApplyFileChange {
            id: id.into(),
            actions,
            receipts,
            claims,
            umask: None,
            with_texts: false,
            planned_early: false,
        };
        link.change(id, &request, cancel)
    };

    let early = Cancel::default();
    early.cancel();
    assert_eq!(send("early", &early).unwrap_err().code, Code::OperationAborted);
    assert_eq!(link.call(&ListChanges::default()).unwrap().changes.len(), 0);
    assert_eq!(machine.files(), Scenario::before());

    let late = Cancel::default();
    server.set_trap(Some(0));
    thread::scope(|scope| {
        let sending = scope.spawn(|| send("late", &late));
        assert!(server.report().unwrap().starts_with("halted"));
        late.cancel();
        server.set_trap(None);
        assert_eq!(sending.join().unwrap().unwrap().outcome, Outcome::Applied);
    });
    assert_eq!(machine.files(), Scenario::Create.after());
}

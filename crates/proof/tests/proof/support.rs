use std::{
    path::Path,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
};

use onepen_proof::{Access, Caller, Fault, Flavour, Machine, Rig, Scenario, SimDisk, Step};
use onepen_protocol::{
    Code,
    change::{ApplyFileChange, ChangeResult},
};

/// The file that most scenarios change.
pub const FILE: &str = "src/a.txt";

pub fn binary() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_onepen-proof"))
}

/// A running coordinator on the scenarios' tree.
pub fn rig(flavour: Flavour) -> Rig {
    let mut rig = Rig::new(flavour, 0, &Scenario::before());
    rig.start(None);
    rig
}

pub fn code(result: &ChangeResult) -> Option<Code> {
    result.refusal.as_ref().map(|refusal| refusal.code)
}

/// Whether this is an atomic call that publishes a file, or puts one back.
pub fn publishes(step: &Step) -> bool {
    matches!(step.call, "exchange" | "rename_new" | "rename_over")
}

/// Acts once, just before the first call that `chosen` picks, and may make that call fail.
pub fn before(
    rig: &Rig,
    chosen: impl Fn(&Step) -> bool + Send + Sync + 'static,
    act: impl Fn(&SimDisk) -> Option<Fault> + Send + Sync + 'static,
) {
    let (disk, done) = (rig.disk.clone(), AtomicBool::new(false));
    rig.watch(move |step| if chosen(step) && !done.swap(true, SeqCst) { act(&disk) } else { None });
}

/// Picks the first write or flush after a file has been published.
pub fn once_published() -> impl Fn(&Step) -> bool + Send + Sync {
    let published = AtomicBool::new(false);
    move |step| published.fetch_or(publishes(step), SeqCst) && step.access != Access::Read
}

/// A scenario whose coordinator was killed at the call that `chosen` picks, and is still down.
pub fn killed(
    flavour: Flavour,
    scenario: Scenario,
    chosen: impl Fn(&Step) -> bool + Send + Sync + 'static,
) -> (Rig, Caller, ApplyFileChange) {
    let mut rig = rig(flavour);
    let (mut caller, request) = scenario.prepare(&rig);
    before(&rig, chosen, |_| Some(Fault::Dead));
    assert!(caller.link.try_call(request.clone()).is_none(), "it was not killed");
    rig.kill();
    rig.unwatch();
    (rig, caller, request)
}

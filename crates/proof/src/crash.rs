//! Crashes a change at one durable boundary, and its recovery at another.

use std::{fmt, thread};

use onepen_protocol::{change::Outcome, session::Heartbeat};

use crate::{Machine, Scenario};

/// Says which case was running, if it panics.
pub struct Case(pub String);

impl Drop for Case {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("the failing case: {}", self.0);
        }
    }
}

/// Whether the power is cut after the change's kill, after recovery's, and after the verdict.
pub type Cuts = [bool; 3];

#[derive(Clone, Copy, Debug, Default)]
pub struct Crashes {
    pub cases: usize,
    pub kills: usize,
    pub cuts: usize,
    pub applied: usize,
    pub undone: usize,
    pub frozen: usize,
}

impl fmt::Display for Crashes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cases, kills, cuts, applied, undone, frozen } = self;
        write!(f, "{cases} cases, {kills} kills at a boundary, {cuts} power cuts: ")?;
        write!(f, "{applied} applied, {undone} undone, {frozen} frozen")
    }
}

impl Crashes {
    /// Runs a case for each boundary of the scenario and each boundary of the recovery after it.
    pub fn everywhere<M: Machine>(
        &mut self,
        scenario: Scenario,
        mut next: impl FnMut() -> (M, Cuts),
    ) {
        for at in 0.. {
            for again in 0.. {
                let (mut machine, cuts) = next();
                match self.case(&mut machine, scenario, [at, again], cuts) {
                    [_, true] => {}
                    [true, false] => break,
                    [false, false] => return,
                }
            }
        }
    }

    /// Says of each trap whether the coordinator got as far as that boundary.
    pub fn case(
        &mut self,
        machine: &mut impl Machine,
        scenario: Scenario,
        traps: [usize; 2],
        cuts: Cuts,
    ) -> [bool; 2] {
        let mut case = Case(format!("{scenario:?}, traps {traps:?}, cuts {cuts:?}"));
        machine.start(None);
        let (mut caller, request) = scenario.prepare(machine);
        machine.set_trap(traps[0]);
        let told = caller.link.try_call(request.clone()).map(|reply| reply.unwrap().outcome);
        assert!(matches!(told, None | Some(Outcome::Applied)), "{told:?} with nothing wrong");
        caller.link.try_call(Heartbeat {});
        let first = self.crash(machine, cuts[0], &mut case);

        machine.start(Some(traps[1]));
        let second = self.crash(machine, cuts[1], &mut case);

        machine.start(None);
        let mut verdict = scenario.verdict(machine, told);
        if cuts[2] {
            self.crash(machine, true, &mut case);
            machine.start(None);
            verdict = scenario.verdict(machine, verdict);
        }
        caller.rejoin(machine);
        scenario.finish(machine, &mut caller, &request, verdict);
        self.cases += 1;
        *match verdict {
            Some(Outcome::Applied) => &mut self.applied,
            Some(Outcome::Rejected) | None => &mut self.undone,
            Some(Outcome::Unknown) => &mut self.frozen,
        } += 1;
        [first, second]
    }

    fn crash(&mut self, machine: &mut impl Machine, cut: bool, case: &mut Case) -> bool {
        let step = machine.kill();
        case.0 += &format!(", killed before {step:?}");
        if cut {
            machine.cut_power();
        }
        self.kills += usize::from(step.is_some());
        self.cuts += usize::from(cut);
        step.is_some()
    }
}

//! A deterministic simulation of sessions' work: edits, commands, a person's saves, wipes and their
//! put-backs, commits, undos and adoptions, between kills and power cuts.
//!
//! After each step the files, and the owner of each line, must be what [`owners`] says.

mod owners;

use std::{collections::BTreeMap, sync::Arc, thread, time::Duration};

use fastrand::Rng;
use onepen_protocol::{
    Call, Refusal,
    change::{Action, Outcome},
    command::{BeginCommand, Begun, SettleCommand},
    history::{Adopt, Blame, SelectWork, Undo},
};
use owners::{Commit, LINES, Owners, Version};

use crate::{
    Caller, Flavour, Link, Machine, Rig, files::without_folders, path, sim_checkout::SimCheckout,
};

const STEPS: usize = 100;
/// How often a command asks for its turn.
const TURNS: usize = 50;
const REBOOT: Duration = Duration::from_secs(60);
const NAMES: [&str; 3] = ["ann", "bob", "cy"];

/// How often each thing has happened.
pub type WorkTally = BTreeMap<&'static str, u64>;

struct Simulation<'a> {
    seed: u64,
    rng: Rng,
    model: Owners,
    git: SimCheckout,
    /// The last commit and its parent, until it is taken back.
    last_commit: Option<(Commit, usize)>,
    agents: [Caller; 3],
    person: Link,
    log: Vec<String>,
    tally: &'a mut WorkTally,
    rig: Rig,
}

/// Runs one seed, and adds it to `tally`. A broken promise panics.
pub fn simulate_work(seed: u64, tally: &mut WorkTally) {
    let (model, mut rng) = (Owners::new(), Rng::with_seed(seed));
    let mut rig = Rig::new(Flavour::ALL[rng.usize(..Flavour::ALL.len())], seed, &model.work_tree());
    let git = SimCheckout::new(rig.disk.clone(), rig.clock.clone());
    rig.surroundings = Arc::new(git.clone());
    rig.start(None);
    let (agents, person) = (NAMES.map(|name| Caller::join(&rig, name)), Link::person(&rig));
    let mut simulation = Simulation {
        seed,
        rng,
        model,
        git,
        last_commit: None,
        agents,
        person,
        log: Vec::new(),
        tally,
        rig,
    };
    (0..STEPS).for_each(|_| simulation.step());
}

impl Simulation<'_> {
    fn step(&mut self) {
        let (session, line) = (self.rng.usize(..NAMES.len()), self.rng.usize(..LINES));
        match self.rng.u8(..20) {
            0..4 => self.edit(session, line),
            4..7 => self.edit_by_command(session, line),
            7 => self.save(line),
            8..10 => self.wipe(session),
            10..14 => self.commit(session),
            14 => self.take_commit_back(),
            15..17 => self.undo(session),
            17 => self.adopt(session),
            18 => self.rig.wait(Duration::from_secs(2)),
            _ => self.restart(),
        }
        assert_eq!(without_folders(self.rig.files()), self.model.work_tree());
        // Asking has the tracker catch up, so it must also get the chance to lag.
        if self.rng.bool() {
            self.check_owners();
        }
    }

    fn note(&mut self, what: &'static str, who: &str) -> String {
        *self.tally.entry(what).or_default() += 1;
        self.log.push(format!("{who}: {what}"));
        format!("step{}", self.log.len())
    }

    fn check_owners(&mut self) {
        for file in self.model.work_tree().keys() {
            let runs = self.person.ask(Blame { path: path(file) }).runs;
            let found =
                runs.iter().flat_map(|run| run.text.lines().map(|_| run.session.as_deref()));
            assert_eq!(Vec::from_iter(found), self.model.blame(file), "in {file}: {runs:?}");
        }
    }

    fn restart(&mut self) {
        self.rig.kill();
        if self.rng.bool() {
            self.note("power cuts", "the machine");
            self.rig.cut_power();
            self.rig.clock.advance(REBOOT);
        }
        self.note("restarts", "the machine");
        self.rig.start(None);
        self.agents.iter_mut().for_each(|agent| _ = agent.rejoin(&self.rig));
        self.person = Link::person(&self.rig);
    }

    /// Makes a call that may be repeated. Now and then the coordinator dies in the middle of it.
    fn ask<C: Call + Clone>(
        &mut self,
        session: Option<usize>,
        call: C,
    ) -> Result<C::Reply, Refusal> {
        if self.rng.u8(..4) == 0 {
            self.rig.set_trap(self.rng.usize(..12));
            self.link(session).try_call(call.clone());
            self.note("kills during a call", C::METHOD);
            self.restart();
        }
        self.link(session).call(call)
    }

    fn link(&mut self, session: Option<usize>) -> &mut Link {
        session.map_or(&mut self.person, |session| &mut self.agents[session].link)
    }

    fn write(&mut self, line: usize, owner: &'static str, id: &str) {
        self.model.write(line, Version { owner, text: id.into() });
        self.log.push(format!("  {}", self.model.text(line)));
    }

    fn write_to_disk(&mut self, line: usize) {
        let file = Owners::file_of(line);
        self.rig.disk.save(file, &self.model.work_tree()[file]);
    }

    fn edit(&mut self, session: usize, line: usize) {
        let (id, file) = (self.note("edits", NAMES[session]), Owners::file_of(line));
        self.write(line, NAMES[session], &id);
        let write =
            Action::Write { path: path(file), content: self.model.work_tree()[file].clone() };
        self.agents[session].read(file).unwrap();
        assert_eq!(self.agents[session].change(&id, &[write]).outcome, Outcome::Applied);
    }

    fn save(&mut self, line: usize) {
        let id = self.note("saves", "the person");
        // Two saves with no look in between are one change.
        self.check_owners();
        self.write(line, "outside", &id);
        self.write_to_disk(line);
        self.check_owners();
    }

    fn begin(&mut self, session: usize, id: &str, label: &str) {
        let begin = BeginCommand {
            id: id.into(),
            label: label.into(),
            detached: true,
            ..BeginCommand::default()
        };
        for _ in 0..TURNS {
            if let Begun::Started(_) = self.agents[session].link.ask(begin.clone()) {
                return;
            }
            self.rig.wait(Duration::from_millis(100));
        }
        panic!("{id} never got its turn");
    }

    fn edit_by_command(&mut self, session: usize, line: usize) {
        let id = self.note("commands", NAMES[session]);
        self.begin(session, &id, &format!("sed -i s/old/new/ {}", Owners::file_of(line)));
        self.write(line, NAMES[session], &id);
        self.write_to_disk(line);
        let settled = self.agents[session].link.ask(SettleCommand { id });
        assert!(!settled.overruled && settled.changes.len() == 1, "{settled:?}");
    }

    fn wipe(&mut self, session: usize) {
        let id = self.note("wipes", NAMES[session]);
        self.begin(session, &id, "git checkout .");
        let began_in = self.agents[session].epoch;
        self.git.committed().iter().for_each(|(file, text)| self.rig.disk.save(file, text));
        let (settled, epoch) =
            (self.ask(Some(session), SettleCommand { id }).unwrap(), self.agents[session].epoch);
        let puts_back = self.model.wipe(NAMES[session]);
        // A put-back may have landed just before a kill, and its report not.
        assert!(
            settled.overruled == puts_back || (puts_back && epoch != began_in),
            "{:?}",
            settled.report
        );
        if puts_back {
            self.note("put-backs", "onepen");
        }
    }

    fn commit(&mut self, session: usize) {
        let (name, mut files) = (NAMES[session], self.git.committed());
        let request =
            SelectWork { sessions: vec![name.into()], committing: true, ..SelectWork::default() };
        let selected = self.ask(None, request).unwrap().files;
        assert_eq!(!selected.is_empty(), self.model.has_work(name), "{name} has work");
        let builds_on_others = selected.iter().any(|it| !it.file.needs.is_empty());
        let Some(commit) = self.model.commit(name) else {
            self.note("refused commits", name);
            return assert!(builds_on_others);
        };
        assert!(!builds_on_others, "{name}'s commit was refused");
        for file in &selected {
            let bytes = file.content.as_ref().unwrap().bytes().unwrap();
            files.insert(file.file.path.to_string(), String::from_utf8(bytes).unwrap());
        }
        assert_eq!(files, self.model.head(), "{name}'s commit");
        if !selected.is_empty() {
            self.note("commits", name);
            self.last_commit = Some((commit, self.git.commit(files)));
        }
    }

    fn take_commit_back(&mut self) {
        if let Some((commit, parent)) = self.last_commit.take() {
            self.note("commits taken back", "the person");
            self.git.reset_soft(parent);
            self.model.take_back(commit);
        }
    }

    fn undo(&mut self, session: usize) {
        let (name, before) = (NAMES[session], self.model.clone());
        let can = self.model.has_work(name) && self.model.undo(name);
        let id = self.note(if can { "undos" } else { "refused undos" }, name);
        let undone = self.person.ask(Undo {
            id: id.clone(),
            sessions: vec![name.into()],
            ..Undo::default()
        });
        assert_eq!(undone.refusal.is_none(), can, "{:?}", undone.refusal);
        if can && self.rng.bool() {
            let again =
                Undo { id: self.note("undone undos", name), change: Some(id), ..Undo::default() };
            assert_eq!(self.person.ask(again).refusal, None);
            self.model = before;
        }
    }

    fn adopt(&mut self, session: usize) {
        let (from, to) = (NAMES[session], NAMES[(session + 1) % NAMES.len()]);
        if self.model.has_work(from) {
            let id = self.note("adoptions", to);
            self.ask(
                None,
                Adopt { id, session: to.into(), from: Some(from.into()), ..Adopt::default() },
            )
            .unwrap();
            self.model.adopt(from, to);
        }
    }
}

impl Drop for Simulation<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}\nAgain: cargo xtask soak --replay {}", self.log.join("\n"), self.seed);
        }
    }
}

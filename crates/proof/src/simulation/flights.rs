//! A change from its dispatch to its final outcome, which the model then judges.

use onepen_protocol::{
    Code, Version,
    change::{Action, ApplyFileChange, ChangeResult, MutationStatus, Outcome},
    read::ReadFile,
    records::ListChanges,
    resolve::Choice,
};

use super::{
    NAMES, Simulation,
    model::Broken,
    weather::{Editor, Meddling, Strike},
};
use crate::{Flavour, Link, Machine, files::Files, path};

pub struct Flight {
    pub who: usize,
    pub request: ApplyFileChange,
    /// Whether the claims allowed it, at some moment when it was sent.
    unfenced: bool,
    /// The mode of each action's file.
    modes: Vec<Option<u32>>,
    meddled: Option<Meddling>,
    /// It was answered as rejected, though perhaps with no record of that.
    refused: bool,
    /// The tally of power cuts when it was sent.
    cuts: u64,
}

impl Flight {
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.request.actions.iter().flat_map(Action::paths).map(|path| path.as_str())
    }

    fn part_of(&self, files: &Files) -> Files {
        self.paths().filter_map(|path| Some((path.to_owned(), files.get(path)?.clone()))).collect()
    }
}

fn with(files: &Files, path: &str, text: Option<&String>) -> Files {
    let others = files.clone().into_iter().filter(|(other, _)| other != path);
    others.chain(text.map(|text| (path.to_owned(), text.clone()))).collect()
}

impl Simulation {
    fn is_unfenced(&mut self, who: usize, request: &ApplyFileChange) -> bool {
        let mut paths = request.actions.iter().flat_map(Action::paths);
        paths.all(|path| !self.model.is_busy(who, path))
            && request.claims.iter().all(|claim| self.model.lease(who, claim).is_some())
    }

    fn board(&mut self, who: usize, request: ApplyFileChange) -> Flight {
        let mode = |action: &Action| self.rig.disk.mode(action.path().as_str());
        let modes = request.actions.iter().map(mode).collect();
        let unfenced = self.is_unfenced(who, &request);
        Flight {
            who,
            unfenced,
            request,
            modes,
            meddled: None,
            refused: false,
            cuts: self.tally.cuts,
        }
    }

    /// Sends a change into whatever weather the dice give.
    pub(super) fn change(&mut self, who: usize) {
        let request = self.invent(who);
        let mut flight = self.board(who, request);
        let target =
            self.rng.choice(flight.paths().collect::<Vec<_>>()).expect("a path").to_owned();
        let ordinary = flight.paths().all(|path| super::PATHS.contains(&path));
        let meddles = ordinary && self.rng.u8(..6) == 0;
        if !self.ailing && self.rng.u8(..if meddles { 2 } else { 3 }) == 0 {
            self.weather.lock().strike = Some(Strike::random(&mut self.rng));
        }
        if meddles {
            let (after, line) = (self.rng.usize(..25), self.fresh_line("editor"));
            let editor = Editor { after, path: target, line, in_place: self.rng.bool() };
            self.weather.lock().editor = Some(editor);
        } else if self.flavour == Flavour::Windows
            && self.model.files.contains_key(&target)
            && self.rng.u8(..12) == 0
        {
            self.log.push(format!("a scanner holds {target}"));
            self.rig.disk.hold(&target);
        }
        let (id, actions) = (&flight.request.id, &flight.request.actions);
        self.log.push(format!("{} sends {id}: {actions:?} {:?}", NAMES[who], self.weather.lock()));
        let reply = self.agents[who].caller.link.try_call(flight.request.clone());
        self.rig.disk.let_go();
        let mut weather = self.weather.lock();
        (flight.meddled, weather.editor) = (weather.meddled.take(), None);
        self.log.push(format!("  struck {:?}, {:?}", weather.struck, flight.meddled));
        self.tally.saves_in_flight += u64::from(flight.meddled.is_some());
        let struck = weather.struck.is_some();
        if !self.ailing {
            self.tally.faults += u64::from(struck && self.rig.is_alive());
            self.ailing = struck && weather.strike.is_some();
            if !self.ailing {
                weather.clear();
            }
        }
        drop(weather);
        match reply {
            // The fault may have left the intent open, so that an editor's save can still freeze it.
            Some(reply @ (Err(_) | Ok(ChangeResult { outcome: Outcome::Rejected, .. })))
                if struck =>
            {
                self.judge(&flight, Outcome::Rejected);
                self.open.push(Flight { refused: reply.is_ok(), ..flight });
            }
            Some(Ok(result)) if result.outcome != Outcome::Unknown => {
                // Only the session loses the reply: the model holds the coordinator to it.
                if self.rng.u8(..12) == 0 {
                    self.land(flight, result.outcome, None);
                } else {
                    self.land(flight, result.outcome, Some(&result));
                }
            }
            Some(Err(refusal)) => {
                self.log.push(format!("  {}", refusal.code));
                let now = self.judge(&flight, Outcome::Rejected);
                self.accept(&flight, &now);
            }
            Some(Ok(_)) | None => self.open.push(flight),
        }
    }

    /// With nothing in its way, an edit of what a session has just read must land.
    pub(super) fn plain_edit(&mut self, who: usize) {
        let file = self.pick_paths(1)[0];
        self.read(who, file, true);
        let text = self.model.files.get(file).cloned().unwrap_or_default();
        let Some(old) = self.rng.choice(super::model::lines(&text)) else { return };
        let (id, new) = (self.fresh("edit"), self.fresh_line(NAMES[who]));
        let edit = Action::Edit { path: path(file), old: old.into(), new, all: false };
        self.log.push(format!("{} sends {id}: {edit:?}", NAMES[who]));
        let flight = self.board(who, self.agents[who].caller.request(&id, &[edit]));
        let result = self.agents[who].caller.link.ask(flight.request.clone());
        assert_eq!(result.outcome == Outcome::Applied, flight.unfenced, "{:?}", result.refusal);
        self.land(flight, result.outcome, Some(&result));
    }

    /// Resends an old change, or reuses its id, or sends a change after asking about its id.
    pub(super) fn repeat(&mut self, who: usize) {
        let mine = self.landed.iter().filter(|(flight, _)| flight.who == who);
        let Some((flight, outcome)) = self.rng.choice(mine.collect::<Vec<_>>()) else { return };
        let (mut request, outcome) = (flight.request.clone(), *outcome);
        self.log.push(format!("{} repeats {}, which was {outcome:?}", NAMES[who], request.id));
        let (late, content) = (self.fresh("late"), self.fresh_line(NAMES[who]));
        let link = &mut self.agents[who].caller.link;
        assert_eq!(link.ask(request.clone()).outcome, outcome, "6: a retry had another result");
        request.actions = vec![Action::Create { path: path(&late), content }];
        if self.rng.bool() {
            request.id = late.clone();
            assert_eq!(link.ask(MutationStatus { id: late }).outcome, Outcome::Rejected);
        }
        let refusal = link.call(request).map_or_else(Some, |result| result.refusal);
        let code = refusal.expect("6: an id was used twice").code;
        assert!(matches!(code, Code::IdempotencyConflict | Code::OperationAborted), "{code}");
    }

    /// While a change is open, a read of its paths is refused or shows no half-way state.
    pub(super) fn peek(&mut self) {
        let Some(flight) = self.open.first() else { return };
        let file = path(flight.paths().next().expect("a path"));
        let link = &mut self.agents[flight.who].caller.link;
        let read = link.call(ReadFile {
            path: file,
            offset: None,
            limit: None,
            byte_range: None,
            max_bytes: None,
            max_lines: None,
        });
        let frozen = self.person.call(ListChanges::default()).is_ok_and(|list| {
            let mut changes = list.changes.iter();
            changes
                .any(|change| change.id == flight.request.id && change.outcome == Outcome::Unknown)
        });
        assert!(!frozen || read.is_err(), "5: a frozen path was read");
    }

    /// Brings each open change to its end, as its client would, and a person if need be.
    pub(super) fn settle(&mut self) {
        for mut flight in std::mem::take(&mut self.open) {
            flight.unfenced |= self.is_unfenced(flight.who, &flight.request);
            let link = &mut self.agents[flight.who].caller.link;
            if flight.meddled.is_some() || self.rng.bool() {
                link.ask(MutationStatus { id: flight.request.id.clone() });
            }
            let result = link.ask(flight.request.clone());
            match result.outcome {
                Outcome::Unknown => self.resolve(flight),
                outcome => self.land(flight, outcome, Some(&result)),
            }
        }
    }

    fn land(&mut self, flight: Flight, outcome: Outcome, reply: Option<&ChangeResult>) {
        let code = reply.map(|reply| reply.refusal.as_ref().map(|refusal| refusal.code));
        self.log.push(format!("  {} is {outcome:?}: {code:?}", flight.request.id));
        assert!(!flight.refused || outcome == Outcome::Rejected, "7: a rejected change landed");
        let now = self.judge(&flight, outcome);
        self.accept(&flight, &now);
        if let Some(reply) = reply {
            let mut left = self.model.files.clone();
            if let Some(Meddling { path, saw: Some(saw), wrote, .. }) = &flight.meddled {
                left.entry(path.clone()).and_modify(|text| {
                    if text == wrote {
                        text.clone_from(saw)
                    }
                });
                self.agents[flight.who].knows.versions.insert(wrote.clone());
            }
            self.agents[flight.who].learn(&flight.request.actions, reply, &left);
        }
        *if outcome == Outcome::Applied {
            &mut self.tally.applied
        } else {
            &mut self.tally.rejected
        } += 1;
        self.landed.push((flight, outcome));
    }

    /// Holds the change's files, which it returns, against its outcome.
    fn judge(&mut self, flight: &Flight, outcome: Outcome) -> Files {
        let (before, now) = (flight.part_of(&self.model.files), flight.part_of(&self.rig.files()));
        let verdict = match outcome {
            Outcome::Applied => self.judge_applied(flight, &before, &now),
            _ => self.judge_rejected(flight, &before, &now),
        };
        if let Err(broken) = verdict {
            panic!("promise {broken}\nbefore: {before:#?}\nnow: {now:#?}");
        }
        now
    }

    fn accept(&mut self, flight: &Flight, now: &Files) {
        if let Some(meddled) = &flight.meddled {
            self.model.set(&meddled.path, Some(&meddled.wrote), None);
            self.residue_is_fine = true;
        }
        flight.paths().for_each(|path| self.model.set(path, now.get(path), Some(flight.who)));
    }

    fn judge_applied(&self, flight: &Flight, before: &Files, now: &Files) -> Result<(), Broken> {
        if !flight.unfenced {
            return Err(
                "4: a change passed another's claim, or presented one that had ended".into()
            );
        }
        let (session, actions) =
            ((flight.who, &self.agents[flight.who].knows), &flight.request.actions);
        let allows =
            |before: &Files, after: &Files| self.model.allows(session, actions, before, after);
        let Some(Meddling { path, saw, wrote, in_the_gap, .. }) = &flight.meddled else {
            for (action, mode) in actions.iter().zip(&flight.modes) {
                let now =
                    self.rig.disk.mode(action.destination().unwrap_or(action.path()).as_str());
                if now.is_some_and(|now| now != mode.unwrap_or(0o644)) {
                    return Err(format!("9: the mode of {} changed", action.path()));
                }
            }
            return allows(before, now);
        };
        if now.get(path) == Some(wrote) && allows(before, &with(now, path, saw.as_ref())).is_ok() {
            return Ok(());
        }
        let editor_first = allows(&with(before, path, Some(wrote)), now);
        if *in_the_gap { editor_first.or_else(|_| allows(before, now)) } else { editor_first }
    }

    fn judge_rejected(
        &mut self,
        flight: &Flight,
        before: &Files,
        now: &Files,
    ) -> Result<(), Broken> {
        let as_it_was = match &flight.meddled {
            None => now == before,
            Some(Meddling { path, saw, wrote, in_place, in_the_gap }) => {
                // A save into the new file is no more durable than that file's unflushed name.
                let was_cut_off =
                    *in_place && saw.as_ref() != before.get(path) && self.tally.cuts > flight.cuts;
                let stays = |at| *now == with(before, at, Some(wrote));
                (stays(path) && saw.as_ref() == before.get(path))
                    || flight.paths().any(|other| other != path && stays(other))
                    || (now == before
                        && (*in_the_gap || was_cut_off || self.is_kept(&flight.request.id, wrote)))
            }
        };
        if as_it_was { Ok(()) } else { Err("7: rejected, but not every file is as it was".into()) }
    }

    /// Whether bytes that a change displaced are in history, or still in staging.
    fn is_kept(&mut self, id: &str, text: &String) -> bool {
        let version = Version::of(text.as_bytes());
        let changes = self.person.call(ListChanges::default()).map(|list| list.changes);
        self.rig.disk.files("/staging").values().any(|staged| staged == text)
            || changes.map_or(self.ailing, |changes| {
                let change = changes.iter().filter(|change| change.id == id);
                change.flat_map(|change| &change.kept).any(|kept| kept.version == version)
            })
    }

    fn resolve(&mut self, flight: Flight) {
        let moves =
            flight.request.actions.iter().any(|action| matches!(action, Action::Rename { .. }));
        let reason = self.person.frozen().pop().expect("7: unknown, but not frozen").reason;
        assert!(moves || flight.meddled.is_some(), "frozen outside the named windows: {reason}");
        let (keep, was) = (Choice::ALL[self.rng.usize(..3)], flight.part_of(&self.rig.files()));
        self.log.push(format!("  {} is frozen, and a person keeps {keep:?}", flight.request.id));
        let dilemma = Link::resolve(&mut self.person, flight.request.actions[0].path(), keep);
        let now = flight.part_of(&self.rig.files());
        let version =
            |files: &Files, path| files.get(path).map(|text| Version::of(text.as_bytes()));
        for file in &dilemma.files {
            let of = |choice| file.candidates.iter().find(|it| it.choice == Some(choice)).unwrap();
            assert!(file.candidates.iter().all(|candidate| candidate.saved), "{file:?}");
            assert_eq!(of(Choice::Current).version, version(&was, file.path.as_str()));
            assert_eq!(of(keep).version, version(&now, file.path.as_str()), "the person's choice");
        }
        if let Some(meddled) = flight.meddled.as_ref().filter(|meddled| !meddled.in_the_gap) {
            let mut candidates = dilemma.files.iter().flat_map(|file| &file.candidates);
            let saved = Some(Version::of(meddled.wrote.as_bytes()));
            assert!(candidates.any(|it| it.version == saved), "an editor's save was lost");
        }
        self.accept(&flight, &now);
        self.model.written.extend(
            super::model::lines(&format!("{:?}", flight.request.actions))
                .into_iter()
                .map(Into::into),
        );
        let link = &mut self.agents[flight.who].caller.link;
        let outcome = link.ask(flight.request.clone()).outcome;
        assert_ne!(outcome, Outcome::Unknown, "still frozen after a person's choice");
        self.tally.resolved += 1;
        self.landed.push((flight, outcome));
    }
}

//! What the simulated sessions do: read, claim, and think up changes, honestly or not.

use std::time::Duration;

use onepen_coordinator::Clock;
use onepen_protocol::{
    Code, Ranges, Refusal,
    change::{Action, ApplyFileChange, ChangeResult, Hunk, HunkLine, Outcome},
    claim::{ReleaseFiles, RenewClaims},
    read::{Basis, Content},
    session::{SetState, State},
};

use super::{
    FORBIDDEN, NAMES, Simulation,
    model::{Knowledge, Lease, lines, replaced, replacement, styled},
};
use crate::{Caller, Flavour, files::Files, path};

pub struct Agent {
    pub caller: Caller,
    pub knows: Knowledge,
}

impl Agent {
    /// Takes in the reply to its change, which left the files as they are `now`.
    pub fn learn(&mut self, actions: &[Action], result: &ChangeResult, now: &Files) {
        self.caller.learn(result);
        let knows = &mut self.knows;
        knows
            .shown
            .extend(result.shown.iter().flat_map(|shown| lines(&shown.text)).map(Into::into));
        for action in actions.iter().filter(|_| result.outcome == Outcome::Applied) {
            let to = action.destination().unwrap_or(action.path()).as_str();
            let mut view = knows.views.remove(action.path().as_str());
            if let Some((old, new)) = replacement(action) {
                knows.viewed.extend(new.iter().filter(|new| **new != old).map(|new| (*new).into()));
                view = view.map(|view| styled(&replaced(&view, old, &new), ""));
            } else if let Action::Create { content, .. } | Action::Write { content, .. } = action {
                knows.viewed.extend(lines(content).into_iter().map(Into::into));
                view = Some(content.clone());
            } else if let Action::Delete { .. } = action {
                view = None;
            }
            knows.views.remove(to);
            knows.views.extend(view.map(|view| (to.to_owned(), view)));
            knows.versions.extend(now.get(to).cloned());
        }
    }
}

impl Simulation {
    pub(super) fn read(&mut self, who: usize, file: &str, whole: bool) {
        let window = (!whole).then(|| (self.rng.usize(1..3), self.rng.usize(1..4)));
        let Agent { caller, knows } = &mut self.agents[who];
        let read =
            caller.read_lines(file, window.map(|lines| lines.0), window.map(|lines| lines.1));
        self.log.push(format!("{} reads {file} {window:?}: {}", NAMES[who], read.is_ok()));
        match (read, self.model.files.get(file)) {
            (Ok(read), Some(truth)) => {
                let Content::Text(window) = read.content else { panic!("{file} is text") };
                assert!(truth.contains(&window.text), "a read showed {:?}", window.text);
                knows.viewed.extend(lines(&window.text).into_iter().map(Into::into));
                knows.versions.insert(truth.clone());
                let view = knows.views.entry(file.into()).or_insert_with(|| window.text.clone());
                let gone = lines(view).into_iter().filter(|line| !truth.contains(line));
                knows.saw_go.extend(gone.map(Into::into));
                if read.complete {
                    assert_eq!(lines(&window.text), lines(truth), "a complete read");
                    *view = window.text;
                }
            }
            (Err(refusal), None) if refusal.code == Code::NotFound => {
                drop(knows.views.remove(file))
            }
            (Err(Refusal { code: Code::StorageError | Code::ResourceRecovering, .. }), _)
                if self.ailing => {}
            // The window starts past the end.
            (Err(_), Some(truth)) if window.is_some() && lines(truth).len() < 2 => {}
            (read, truth) => panic!("a read of {truth:?} gave {read:?}"),
        }
    }

    pub(super) fn claim(&mut self, who: usize) {
        let mut wanted: Vec<String> = self.pick_paths(2).into_iter().map(Into::into).collect();
        match self.rng.u8(..6) {
            0 => wanted = vec!["src".into()],
            1 if self.flavour != Flavour::Linux => wanted[0].make_ascii_uppercase(),
            _ => wanted.truncate(self.rng.usize(1..3)),
        }
        let (id, ttl) = (self.fresh("claim"), Duration::from_secs(self.rng.u64(5..40)));
        let wanted: Vec<_> = wanted.iter().map(String::as_str).collect();
        let granted = self.agents[who].caller.claim(&id, &wanted, ttl.as_secs());
        self.log.push(format!("{} claims {wanted:?} for {ttl:?}: {granted:?}", NAMES[who]));
        let busy = wanted.iter().any(|file| self.model.is_busy(who, &path(file)));
        assert_eq!(granted.as_ref().err().map(|why| why.code), busy.then_some(Code::FileBusy));
        for claim in granted.unwrap_or_default() {
            let expires = self.rig.clock.now() + ttl;
            let lease = Lease { holder: who, token: claim.token, ttl, expires };
            self.model.grant(&claim, lease).unwrap();
        }
    }

    pub(super) fn renew(&mut self, who: usize) {
        let caller = &mut self.agents[who].caller;
        let lost = caller.link.ask(RenewClaims { claims: caller.claims.clone() }).lost;
        self.log.push(format!("{} renews, and has lost {lost:?}", NAMES[who]));
        caller.claims.retain(|claim| {
            let lease = self.model.lease(who, claim);
            assert_eq!(lease.is_none(), lost.iter().any(|lost| lost.claim == *claim), "{claim:?}");
            lease.map(|lease| lease.expires = self.rig.clock.now() + lease.ttl).is_some()
        });
    }

    /// Ends the session's claims. Half of the time it goes on presenting them.
    pub(super) fn release(&mut self, who: usize) {
        self.log.push(format!("{} releases its claims", NAMES[who]));
        let caller = &mut self.agents[who].caller;
        if self.rng.bool() {
            caller.link.ask(ReleaseFiles::default());
            caller.claims.clear();
        } else {
            caller.link.ask(SetState { state: State::Idle });
            caller.link.ask(SetState { state: State::Running });
        }
        self.model.leases.retain(|_, lease| lease.holder != who);
    }

    /// A new process takes over the session. The old one, which lives on, must change nothing.
    pub(super) fn reincarnate(&mut self, who: usize) {
        self.log.push(format!("{} begins a new incarnation", NAMES[who]));
        let caller = Caller::join(&self.rig, NAMES[who]);
        let new = Agent { caller, knows: Knowledge::default() };
        let (id, content) = (self.fresh("zombie"), self.fresh_line(NAMES[who]));
        let mut old = std::mem::replace(&mut self.agents[who], new).caller;
        self.model.leases.retain(|_, lease| lease.holder != who);
        let request = old.request(&id, &[Action::Create { path: path(&id), content }]);
        let refusal = old.link.call(request).map_or_else(Some, |result| result.refusal);
        assert_eq!(refusal.map(|refusal| refusal.code), Some(Code::StaleInstance));
    }

    /// A change of one file or of three, which may be stale, blind or forbidden.
    pub(super) fn invent(&mut self, who: usize) -> ApplyFileChange {
        let count = if self.rng.u8(..5) == 0 { 3 } else { 1 };
        let mut paths = self.pick_paths(count + 1);
        if self.rng.u8(..60) == 0 {
            let at = self.rng.usize(..paths.len());
            paths[at] = FORBIDDEN[self.rng.usize(..FORBIDDEN.len())];
        }
        let mut spare = paths.pop();
        let mut actions = Vec::new();
        for file in paths {
            if self.rng.u8(..3) > 0 && !FORBIDDEN.contains(&file) {
                self.read(who, file, true);
            }
            actions.push(self.invent_action(who, file, &mut spare));
        }
        let id = self.fresh("change");
        let mut request = self.agents[who].caller.request(&id, &actions);
        if self.rng.u8(..12) == 0 {
            self.forge(who, &mut request);
        }
        request
    }

    fn invent_action(&mut self, who: usize, file: &str, spare: &mut Option<&str>) -> Action {
        let (path, fresh) = (path(file), self.fresh_line(NAMES[who]));
        let view = self.agents[who].knows.views.get(file);
        // A guess at the truth must be refused however right it is.
        let known = if self.rng.u8(..8) == 0 { self.model.files.get(file) } else { view };
        let Some(line) = self.rng.choice(lines(known.map_or("", |text| text))) else {
            let rest: String = (0..5).map(|_| self.fresh_line(NAMES[who]) + "\n").collect();
            let content = format!("{fresh}\n{rest}");
            return match self.rng.bool() {
                true => Action::Create { path, content },
                false => Action::Write { path, content },
            };
        };
        let edit = |old, new| Action::Edit { path: path.clone(), old, new, all: false };
        let long = lines(known.map_or("", |text| text)).len() > 6;
        match self.rng.u8(..16) {
            0 => Action::Delete { path, expect: None },
            1 | 2 if spare.is_some() => {
                Action::Rename { from: path, to: crate::path(spare.take().expect("checked")) }
            }
            3..6 => {
                let lines = vec![HunkLine::Remove(line.into()), HunkLine::Add(fresh)];
                let move_to = spare.take_if(|_| self.rng.u8(..3) == 0).map(crate::path);
                Action::Patch { path, hunks: vec![Hunk { lines, ..Hunk::default() }], move_to }
            }
            6..10 => {
                let view = view.map_or("", |text| text);
                let old = self.rng.choice(lines(view)).unwrap_or_default();
                let mut new = replaced(view, old, &[&fresh]);
                if new.is_empty() {
                    new.push(&fresh);
                }
                Action::Write { path, content: styled(&new, "") }
            }
            10..13 if long => edit(format!("{line}\n"), String::new()),
            10..13 => edit(line.into(), format!("{line}\n{fresh}")),
            _ => edit(line.into(), fresh),
        }
    }

    /// Presents another session's receipts, or its own with more in them than was signed.
    fn forge(&mut self, who: usize, request: &mut ApplyFileChange) {
        if self.rng.bool() {
            let other = &self.agents[(who + 1) % NAMES.len()].caller;
            request.receipts.extend(other.request("", &request.actions).receipts);
            return;
        }
        for receipt in &mut request.receipts {
            if let Some(truth) = self.model.files.get(receipt.path.as_str()) {
                receipt.version = onepen_protocol::Version::of(truth.as_bytes());
                receipt.ranges = Ranges::of(0..truth.trim_start_matches('\u{feff}').len());
                receipt.basis = Basis::View;
            }
        }
    }
}

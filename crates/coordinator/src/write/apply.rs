//! A session's change, from its id to its plans: once, under locks, within the claims.

use std::collections::{BTreeMap, HashMap};

use onepen_protocol::{
    Code, Refusal, Version, WorkspacePath,
    change::{Action, ApplyFileChange, ChangeResult, FileResult, Outcome, Shown},
    claim::{FREED_ADVICE, Fence, LostClaim},
    limits,
    read::Receipt,
};
use onepen_text::Budget;

use onepen_journal::{
    ChangeKind,
    changes::{ChangeHeader, FileRow},
    contents::Blob,
    history::{self, Authors},
};

use crate::{
    caller::{Caller, check_id},
    locks::{Hold, Occupant},
    settling::Touch,
    shared::Shared,
    target::{self, Target},
    write::{
        decide::{self, Case, Decided, Fate, Past, Refused},
        plan::Plan,
        tools::Tools,
    },
};

/// For this long after another session's change, deleting the file needs a complete read.
const RECENT_MS: i64 = 60 * 60 * 1_000;
const DEFAULT_UMASK: u32 = 0o022;

/// A change that may land.
#[derive(Default)]
struct Admitted {
    plans: Vec<Plan>,
    files: Vec<FileResult>,
    shown: Vec<Shown>,
    views: Vec<Blob>,
}

impl Tools {
    pub(crate) fn apply_file_change(
        &self,
        caller: &Caller,
        request: ApplyFileChange,
    ) -> Result<ChangeResult, Refusal> {
        caller.incarnation()?;
        let paths = self.check_request(&request)?;
        let fingerprint =
            Version::of(&serde_json::to_vec(&request.actions).expect("actions are plain data"));
        let _id = self.writer.lock_id(caller, &request.id);
        if let Some(first) = self.writer.first_outcome(caller, &request.id, fingerprint)? {
            return Ok(first);
        }
        self.settling.outlast_commands(caller.id(), &mut || {
            self.attempt(caller, &request, &paths, fingerprint)
        })
    }

    /// Takes the paths' locks, and ends the change one way or another.
    fn attempt(
        &self,
        caller: &Caller,
        request: &ApplyFileChange,
        paths: &BTreeMap<String, WorkspacePath>,
        fingerprint: Version,
    ) -> Result<ChangeResult, Refusal> {
        let (_, incarnation) = caller.incarnation()?;
        self.writer.thaw(|frozen| paths.keys().any(|key| frozen.holds(key)));
        // A file may still have a second name in staging, which would count as a hard link.
        self.writer.sweep_if_due();
        self.settling.before_touching(&Vec::from_iter(paths.values()), Touch::Write);
        let hold = self.shared.locks.announce(paths.keys().cloned());
        let captured: HashMap<_, _> = paths
            .iter()
            .filter_map(|(key, path)| Some((key.as_str(), self.shared.capture(path)?)))
            .collect();
        hold.wait();

        let head = self.shared.header(
            caller.actor(),
            &request.id,
            kind_of(&request.actions),
            Some(fingerprint),
        );
        let lost_claims = self.lost_claims(caller, &request.claims);
        let admitted =
            self.check_authority(caller, paths, lost_claims.first()).map_err(Refused::from);
        let admitted =
            admitted.and_then(|()| self.admit(&head, request, incarnation, &hold, &captured));
        let sign = |receipt: &mut Receipt| {
            receipt.signature = self.shared.signer.receipt(incarnation, receipt)
        };
        let result = match admitted {
            Ok(Admitted { plans, mut files, mut shown, views }) => {
                files.iter_mut().flat_map(|file| &mut file.receipts).for_each(sign);
                shown.iter_mut().flat_map(|shown| &mut shown.receipt).for_each(sign);
                let texts: Vec<_> = files.iter_mut().map(|file| file.texts.take()).collect();
                let landed = ChangeResult {
                    files,
                    shown,
                    ..ChangeResult::bare(request.id.clone(), Outcome::Applied, None)
                };
                let mut result = self.writer.write(
                    &hold,
                    head,
                    &plans,
                    request.umask.unwrap_or(DEFAULT_UMASK) & 0o777,
                    landed,
                )?;
                for (file, texts) in result.files.iter_mut().zip(texts) {
                    file.texts = texts;
                    self.sessions.saw(caller, self.shared.key(&file.path), true);
                }
                self.settling.tell_displaced(&plans, &result);
                views.into_iter().for_each(|view| self.shared.views.lock().keep(view));
                result
            }
            Err(Refused { refusal, mut shown }) => {
                shown.iter_mut().flat_map(|shown| &mut shown.receipt).for_each(sign);
                let lost_claims = lost_claims.into_iter().map(|lost| lost.claim).collect();
                let refused = ChangeResult {
                    shown,
                    lost_claims,
                    ..ChangeResult::bare(request.id.clone(), Outcome::Rejected, Some(refusal))
                };
                self.writer.conclude(
                    head,
                    paths.values().cloned().map(FileRow::named).collect(),
                    refused,
                )?
            }
        };
        let rule = result.refusal.as_ref().map_or("landed".into(), |it| it.code.to_string());
        match result.refusal {
            Some(_) => tracing::info!(id = request.id, rule, "a change was refused"),
            None => tracing::debug!(id = request.id, rule, "a change was made"),
        }
        result
            .shown
            .iter()
            .for_each(|shown| self.sessions.saw(caller, self.shared.key(&shown.path), true));
        Ok(result)
    }

    /// Checks what needs no file, and returns the paths named, by key.
    fn check_request(
        &self,
        request: &ApplyFileChange,
    ) -> Result<BTreeMap<String, WorkspacePath>, Refusal> {
        check_id("The change's id", &request.id)?;
        Refusal::check_limit(
            "The change",
            request.actions.len(),
            "files",
            limits::CHANGE_FILES,
            "Split it.",
        )?;
        let (receipts, most) =
            (request.receipts.len(), limits::RECEIPTS_PER_PATH * request.actions.len() * 2);
        Refusal::check_limit(
            "The change",
            receipts,
            "receipts",
            most,
            "Present only those for its paths.",
        )?;
        Refusal::check_limit(
            "The change",
            request.claims.len(),
            "claims",
            limits::CLAIMS_PER_SESSION,
            "Present only those on its paths.",
        )?;
        if request.actions.is_empty() {
            return Err(Code::InvalidArgument
                .refuse("The change has no action.", "Name at least one file."));
        }
        let mut paths = BTreeMap::new();
        for action in &request.actions {
            let own: BTreeMap<_, _> =
                action.paths().map(|path| (self.shared.key(path), path.clone())).collect();
            for (key, path) in own {
                if let Some(path) = paths.insert(key, path) {
                    return Err(Code::InvalidArgument.refuse(
                        format!("The change names {path} twice."),
                        "Put all of a file's edits in one place.",
                    ));
                }
            }
        }
        Ok(paths)
    }

    fn lost_claims(&self, caller: &Caller, claims: &[Fence]) -> Vec<LostClaim> {
        let live = self.sessions.live();
        claims.iter().filter_map(|fence| self.sessions.lost_claim(&live, caller, fence)).collect()
    }

    /// Whether the caller may change these locked paths now. This is the change's admission: a
    /// claim that ends later does not stop it, and one that begins later waits for it.
    fn check_authority(
        &self,
        caller: &Caller,
        paths: &BTreeMap<String, WorkspacePath>,
        lost: Option<&LostClaim>,
    ) -> Result<(), Refusal> {
        for (key, path) in paths {
            target::check_changeable(path, &self.shared.guard_files)?;
            self.writer.check_not_frozen(key)?;
        }
        let mut live = self.sessions.live();
        live.own(caller)?;
        if let Some(LostClaim { claim: Fence { path, .. }, code, freed }) = lost {
            let again = "Claim it again if you need it to yourself, then repeat the call.";
            let (how, hint) = match code {
                _ if *freed => ("a person freed it", FREED_ADVICE),
                Code::LeaseExpired => ("it expired", again),
                _ => ("a restart or a newer claim voided it", again),
            };
            return Err(code.refuse(format!("Your claim on {path} has ended: {how}."), hint));
        }
        let busy = paths.iter().find_map(|(key, path)| {
            Some(live.claims.blocking(key, caller.id())?.busy(path, self.shared.clock.now()))
        });
        busy.map_or(Ok(()), Err)
    }

    /// Decides every action. All are decided even after one is refused, so that the refusal shows
    /// all the lines that a retry needs.
    fn admit(
        &self,
        head: &ChangeHeader,
        request: &ApplyFileChange,
        incarnation: u64,
        hold: &Hold,
        captured: &HashMap<&str, Occupant>,
    ) -> Result<Admitted, Refused> {
        let mut receipts: HashMap<String, Vec<&Receipt>> = HashMap::new();
        for receipt in request
            .receipts
            .iter()
            .filter(|receipt| self.shared.signer.receipt(incarnation, receipt) == receipt.signature)
        {
            receipts.entry(self.shared.key(&receipt.path)).or_default().push(receipt);
        }
        let look = |path: &WorkspacePath| {
            let (target, key) = (self.settling.look_past_commands(path)?, self.shared.key(path));
            // What a running command does to the file is settled with that command.
            if !self.settling.command_is_running()
                && captured
                    .get(key.as_str())
                    .is_some_and(|&captured| hold.expected(&key, captured) != target.occupant())
            {
                return Err(target::changed(path));
            }
            Ok(target)
        };
        let full = Budget { bytes: limits::SHOWN_BYTES, lines: limits::SHOWN_LINES };
        let (mut admitted, mut refused, mut bytes) = (Admitted::default(), None::<Refused>, 0);
        let (mut room_if_landed, mut room_if_refused) = (full, full);
        for action in &request.actions {
            let target = look(action.path())?;
            let destination = self.destination(action, &target, look)?;
            self.check_target(action, &target)?;
            let case = Case {
                path: action.path(),
                now: target.blob(),
                receipts: receipts.get(&self.shared.key(action.path())).map_or(&[], Vec::as_slice),
                past: &Journaled {
                    shared: &self.shared,
                    path: action.path(),
                    asker: head.actor.id(),
                },
                seq: head.seq,
                encoding: self.shared.settings.encoding_of(action.path()),
                merge: self.shared.settings.merge,
                max_bytes: self.shared.settings.max_file_bytes,
                with_texts: request.with_texts,
                planned_early: request.planned_early,
            };
            let old_size = case.now.map_or(0, |blob| blob.bytes().len());
            let decided = decide::decide(&case, action, &mut room_if_landed, &mut room_if_refused);
            bytes += decided
                .as_ref()
                .ok()
                .and_then(|decided| decided.content.as_ref())
                .map_or(0, |blob| blob.bytes().len())
                .max(old_size);
            Refusal::check_limit(
                "The change",
                bytes,
                "bytes or more",
                limits::CHANGE_BYTES,
                "Split it.",
            )?;
            match (decided, &mut refused) {
                (Ok(decided), _) => admitted.add(action, target, destination, decided),
                (Err(more), Some(refused)) => refused.add(more),
                (Err(first), None) => refused = Some(first),
            }
        }
        refused.map_or(Ok(admitted), Err)
    }

    /// Where an action moves its file, which must be free. A move onto itself is none.
    fn destination(
        &self,
        action: &Action,
        source: &Target,
        look: impl Fn(&WorkspacePath) -> Result<Target, Refusal>,
    ) -> Result<Option<Target>, Refusal> {
        let Some(to) = action.destination().filter(|to| *to != action.path()) else {
            return Ok(None);
        };
        let target = look(to)?;
        if self.shared.key(to) == self.shared.key(action.path()) {
            if !decide::only_moves(action) {
                return Err(Code::InvalidArgument.refuse(
                    format!("{} and {to} are one file here, which cannot be changed and respelled at once.", action.path()),
                    "Patch it, then rename it.",
                ));
            }
            return Ok(Some(Target { found: None, known: None, ..target }));
        }
        if target.blob().is_some() && source.found.is_some() {
            return Err(Code::AlreadyExists.refuse(
                format!("{to} exists already."),
                "Choose another name, or read and delete that file first.",
            ));
        }
        Ok(Some(target))
    }

    fn check_target(&self, action: &Action, target: &Target) -> Result<(), Refusal> {
        target.check_not_link()?;
        target.check_one_name()?;
        let rewrites = matches!(
            action,
            Action::Write { .. }
                | Action::Edit { .. }
                | Action::Edits { .. }
                | Action::Patch { .. }
        ) && !decide::only_moves(action);
        if rewrites { self.shared.check_writable(target) } else { Ok(()) }
    }
}

impl Admitted {
    fn add(
        &mut self,
        action: &Action,
        target: Target,
        destination: Option<Target>,
        decided: Decided,
    ) {
        let Decided { content, places, line, mut receipts, views, mut shown, texts } = decided;
        let old = target.blob().map(Blob::version);
        let content = content.filter(|content| Some(content.version()) != old);
        // History gets the new bytes, so the room for views is left to those that it lacks.
        let stored = content.as_ref().map(Blob::version);
        self.views.extend(views.into_iter().filter(|view| Some(view.version()) != stored));
        let plan = match (action, destination, content) {
            (Action::Delete { .. }, ..) => Plan::Delete { target },
            (_, Some(to), content) => Plan::Move { from: target, to, content },
            (_, None, Some(content)) => Plan::Put { target, content, mode: None },
            (_, None, None) => Plan::Leave { target },
        };
        let FileRow { path, source, effect, new, .. } = plan.row();
        for receipt in
            receipts.iter_mut().chain(shown.iter_mut().flat_map(|shown| &mut shown.receipt))
        {
            receipt.path = path.clone();
        }
        self.shown.extend(shown.into_iter().map(|shown| Shown { path: path.clone(), ..shown }));
        let effect = effect.expect("a plan has an effect");
        self.files.push(FileResult {
            path,
            from: source,
            effect,
            version: new,
            places,
            line,
            receipts,
            texts,
        });
        self.plans.push(plan);
    }
}

fn kind_of(actions: &[Action]) -> ChangeKind {
    match actions {
        [Action::Create { .. } | Action::Write { .. }] => ChangeKind::Write,
        [Action::Edit { .. } | Action::Edits { .. }] => ChangeKind::Edit,
        [Action::Delete { .. }] => ChangeKind::Delete,
        [Action::Rename { .. }] => ChangeKind::Rename,
        _ => ChangeKind::Patch,
    }
}

/// One path's past, as the journal has it.
struct Journaled<'a> {
    shared: &'a Shared,
    path: &'a WorkspacePath,
    asker: &'a str,
}

impl Past for Journaled<'_> {
    fn contents(&self, version: Version) -> Option<Blob> {
        self.shared.contents(version)
    }

    fn keep(&self, blob: &Blob) {
        self.shared.views.lock().keep(blob.clone());
    }

    fn authors(&self, since: (u64, Version), now: Version) -> Result<Authors, Refusal> {
        Ok(self
            .shared
            .journal
            .read(|db| history::authors(db, self.path, self.asker, since, now))?)
    }

    fn fate(&self, since: u64) -> Result<Option<Fate>, Refusal> {
        Ok(self.shared.journal.read(|db| history::fate(db, self.path, since))?)
    }

    fn recent_author(&self) -> Result<Option<String>, Refusal> {
        let since = self.shared.clock.wall() - RECENT_MS;
        Ok(self
            .shared
            .journal
            .read(|db| history::recent_author(db, self.path, self.asker, since))?)
    }

    fn is_secret(&self) -> bool {
        self.shared.surroundings.is_ignored(self.path)
    }
}

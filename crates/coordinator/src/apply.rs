//! A session's change, from its id to its plans: once, under locks, within the claims.

use std::collections::{BTreeMap, HashMap};

use onepen_protocol::{
    Code, Refusal, Version, WorkspacePath,
    change::{Action, ApplyFileChange, ChangeResult, FileResult, Outcome, Shown},
    claim::Fence,
    limits,
    read::Receipt,
};
use onepen_text::Budget;

use crate::{
    Coordinator,
    commands::Touch,
    decide::{self, Case, Decided, Fate, Past, Refused},
    journal::{
        changes::{self, FileRow, Head},
        contents::Blob,
        history::{self, Authors},
    },
    locks::{Hold, Occupant},
    rpc::{Caller, check_id},
    target::{self, Target},
    writer::Plan,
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

impl Coordinator {
    /// Makes a retry, or a question about the id, wait for the change itself.
    pub(crate) fn lock_id(&self, caller: &Caller, id: &str) -> Hold<'_> {
        self.locks.take([format!("\0change\0{}\0{id}", caller.id())])
    }

    /// The first result of a change whose id is known. The caller holds the id's lock.
    pub(crate) fn first_outcome(
        &self,
        caller: &Caller,
        id: &str,
        fingerprint: Version,
    ) -> Result<Option<ChangeResult>, Refusal> {
        let Some((seq, first)) = self.journal.read(|db| changes::find(db, caller.id(), id))? else {
            return Ok(None);
        };
        if first.is_some_and(|first| first != fingerprint) {
            return Err(Code::IdempotencyConflict
                .refuse(format!("The id {id} was used for another change."), "Use a new id."));
        }
        let unknown = self.recheck(seq);
        let result = self.journal.read(|db| changes::result(db, seq))?;
        Ok(Some(ChangeResult { refusal: result.refusal.or(unknown), ..result }))
    }

    pub(crate) fn apply_file_change(
        &self,
        caller: &Caller,
        request: ApplyFileChange,
    ) -> Result<ChangeResult, Refusal> {
        caller.incarnation()?;
        let paths = self.check_request(&request)?;
        let fingerprint =
            Version::of(&serde_json::to_vec(&request.actions).expect("actions are plain data"));
        let _id = self.lock_id(caller, &request.id);
        if let Some(first) = self.first_outcome(caller, &request.id, fingerprint)? {
            return Ok(first);
        }
        self.outlast_commands(caller.id(), || self.attempt(caller, &request, &paths, fingerprint))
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
        self.thaw(|frozen| paths.keys().any(|key| frozen.holds(key)));
        // A file may still have a second name in staging, which would count as a hard link.
        self.sweep_if_due();
        self.before_touching(paths.values(), Touch::Write);
        let hold = self.locks.announce(paths.keys().cloned());
        let captured: HashMap<_, _> = paths
            .iter()
            .filter_map(|(key, path)| Some((key.as_str(), self.capture(path)?)))
            .collect();
        hold.wait();

        let head =
            self.head(caller.id(), &request.id, kind_of(&request.actions), Some(fingerprint));
        let lost_claims = self.lost_claims(caller, &request.claims);
        let admitted =
            self.check_authority(caller, paths, lost_claims.first()).map_err(Refused::from);
        let admitted =
            admitted.and_then(|()| self.admit(&head, request, incarnation, &hold, &captured));
        let sign =
            |receipt: &mut Receipt| receipt.signature = self.signer.receipt(incarnation, receipt);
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
                let mut result = self.write(
                    &hold,
                    head,
                    &plans,
                    request.umask.unwrap_or(DEFAULT_UMASK) & 0o777,
                    landed,
                )?;
                for (file, texts) in result.files.iter_mut().zip(texts) {
                    file.texts = texts;
                    self.saw(caller, self.key(&file.path), true);
                }
                self.tell_displaced(&plans, &result);
                views.into_iter().for_each(|view| self.views.lock().keep(view));
                result
            }
            Err(Refused { refusal, mut shown }) => {
                shown.iter_mut().flat_map(|shown| &mut shown.receipt).for_each(sign);
                let lost_claims = lost_claims.into_iter().map(|(fence, _)| fence).collect();
                let refused = ChangeResult {
                    shown,
                    lost_claims,
                    ..ChangeResult::bare(request.id.clone(), Outcome::Rejected, Some(refusal))
                };
                self.conclude(head, paths.values().cloned().map(FileRow::named).collect(), refused)?
            }
        };
        result.shown.iter().for_each(|shown| self.saw(caller, self.key(&shown.path), true));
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
                action.paths().map(|path| (self.key(path), path.clone())).collect();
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

    fn lost_claims(&self, caller: &Caller, claims: &[Fence]) -> Vec<(Fence, Code)> {
        let room = self.room();
        claims
            .iter()
            .filter_map(|fence| {
                Some((fence.clone(), self.check_fence(&room, caller, fence).err()?))
            })
            .collect()
    }

    /// Whether the caller may change these locked paths now. This is the change's admission: a
    /// claim that ends later does not stop it, and one that begins later waits for it.
    fn check_authority(
        &self,
        caller: &Caller,
        paths: &BTreeMap<String, WorkspacePath>,
        lost: Option<&(Fence, Code)>,
    ) -> Result<(), Refusal> {
        for (key, path) in paths {
            target::check_changeable(path)?;
            self.check_not_frozen(key)?;
        }
        let mut room = self.room();
        room.own(caller)?;
        if let Some((Fence { path, .. }, code)) = lost {
            let how = if *code == Code::LeaseExpired {
                "it expired or was freed"
            } else {
                "a restart or a newer claim voided it"
            };
            return Err(code.refuse(
                format!("Your claim on {path} has ended: {how}."),
                "Claim it again if you need it to yourself, then repeat the call.",
            ));
        }
        let busy = paths.iter().find_map(|(key, path)| {
            Some(room.claims.blocking(key, caller.id())?.busy(path, self.clock.now()))
        });
        busy.map_or(Ok(()), Err)
    }

    /// Decides every action. All are decided even after one is refused, so that the refusal shows
    /// all the lines that a retry needs.
    fn admit(
        &self,
        head: &Head,
        request: &ApplyFileChange,
        incarnation: u64,
        hold: &Hold,
        captured: &HashMap<&str, Occupant>,
    ) -> Result<Admitted, Refused> {
        let mut receipts: HashMap<String, Vec<&Receipt>> = HashMap::new();
        for receipt in request
            .receipts
            .iter()
            .filter(|receipt| self.signer.receipt(incarnation, receipt) == receipt.signature)
        {
            receipts.entry(self.key(&receipt.path)).or_default().push(receipt);
        }
        let look = |path: &WorkspacePath| {
            let (target, key) = (self.look_past_commands(path)?, self.key(path));
            // What a running command does to the file is settled with that command.
            if !self.command_is_running()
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
                receipts: receipts.get(&self.key(action.path())).map_or(&[], Vec::as_slice),
                past: &Journaled { coordinator: self, path: action.path(), asker: &head.session },
                seq: head.seq,
                encoding: self.settings.encoding_of(action.path()),
                merge: self.settings.merge,
                max_bytes: self.settings.max_file_bytes,
                with_texts: request.with_texts,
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
                (Err(more), Some(refused)) => refused.shown.extend(more.shown),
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
        if self.key(to) == self.key(action.path()) {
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
        let rewrites =
            matches!(action, Action::Write { .. } | Action::Edit { .. } | Action::Patch { .. })
                && !decide::only_moves(action);
        if rewrites { self.check_writable(target) } else { Ok(()) }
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
        self.shown.extend(shown.map(|shown| Shown { path: path.clone(), ..shown }));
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

fn kind_of(actions: &[Action]) -> &'static str {
    match actions {
        [Action::Create { .. } | Action::Write { .. }] => "write",
        [Action::Edit { .. }] => "edit",
        [Action::Delete { .. }] => "delete",
        [Action::Rename { .. }] => "rename",
        _ => "patch",
    }
}

/// One path's past, as the journal has it.
struct Journaled<'a> {
    coordinator: &'a Coordinator,
    path: &'a WorkspacePath,
    asker: &'a str,
}

impl Past for Journaled<'_> {
    fn contents(&self, version: Version) -> Option<Blob> {
        self.coordinator.contents(version)
    }

    fn keep(&self, blob: &Blob) {
        self.coordinator.views.lock().keep(blob.clone());
    }

    fn authors(&self, since: (u64, Version), now: Version) -> Result<Authors, Refusal> {
        Ok(self
            .coordinator
            .journal
            .read(|db| history::authors(db, self.path, self.asker, since, now))?)
    }

    fn fate(&self, since: u64) -> Result<Option<Fate>, Refusal> {
        Ok(self.coordinator.journal.read(|db| history::fate(db, self.path, since))?)
    }

    fn recent_author(&self) -> Result<Option<String>, Refusal> {
        let since = self.coordinator.clock.wall() - RECENT_MS;
        Ok(self
            .coordinator
            .journal
            .read(|db| history::recent_author(db, self.path, self.asker, since))?)
    }

    fn is_secret(&self) -> bool {
        self.coordinator.surroundings.is_ignored(self.path)
    }
}

//! Undo: works out the files without some changes, and makes that a change like any other.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use onepen_journal::{
    Actor, ChangeKind, Survives, changes,
    contents::Blob,
    history,
    lineage::{self, Act},
    work,
};
use onepen_ownership::{Change, TrackedFile};
use onepen_protocol::{
    Code, Refusal, Version, WorkspacePath,
    change::{ChangeResult, Outcome},
    history::{LeftOut, Undo, Undone},
};

use crate::{
    caller::{Caller, check_id},
    history::{
        History,
        choice::{Choice, is_file_within, is_within},
        explain::{self, Stuck},
        revert::{self, File, Files, Obstacle},
        showing::Showing,
        veto::{self, Broken},
    },
    locks::Hold,
    settling::Touch,
    target::{self, Target},
    tracker::records::{Records, snapshot},
    write::plan::Plan,
};

/// The files of one undo. A command changes more at once than a tool may.
const UNDO_FILES: usize = 10_000;
/// Their contents, which are all in memory at once.
const UNDO_BYTES: usize = 256 << 20;
const NARROW: &str = "Undo it in parts, by naming folders after `--`.";
/// No one change can put a file where a folder is, or the reverse.
const CLEAR_THE_WAY: &str = "Nothing was undone. Move or delete that, and run the undo again.";
/// For a folder that is made again, and a file whose mode is not on record.
const UMASK: u32 = 0o022;
/// How many moves a file is followed through.
const MOVES: usize = 32;

/// An undo that is being worked out, with its paths locked.
struct Draft<'a> {
    hold: Hold<'a>,
    targets: BTreeMap<WorkspacePath, Target>,
    /// The files as they are to be.
    wanted: BTreeMap<WorkspacePath, File>,
    /// The seqs of the changes that it takes back, each with the names of a file.
    undoes: BTreeSet<(u64, WorkspacePath)>,
    stuck: Vec<Stuck>,
}

impl History {
    pub(crate) fn undo(&self, caller: &Caller, request: Undo) -> Result<Undone, Refusal> {
        let Undo { id, change, sessions, paths, uncertain, partial, dry_run } = request;
        let asked = serde_json::to_vec(&(&change, &sessions, &paths, uncertain));
        let fingerprint = Version::of(&asked.expect("plain data"));
        let (_id, db) = (self.writer.lock_id(caller, &id), self.shared.journal.reader()?);
        if !dry_run {
            check_id("The change's id", &id)?;
            if let Some(first) = self.writer.first_outcome(caller, &id, fingerprint)? {
                return self.undone(caller, first, Undone::default());
            }
        }
        let header =
            || self.shared.header(caller.actor(), &id, ChangeKind::Undo, Some(fingerprint));
        let (landed, mut undone) =
            (ChangeResult::bare(id.clone(), Outcome::Applied, None), Undone::default());
        let Draft { hold, targets, wanted, undoes, mut stuck } = match change {
            Some(change) => {
                self.refresh(caller, &[])?;
                let seq = self.find_change(&change, &sessions)?;
                if lineage::header_of(&db, seq)?.is_some_and(|it| it.kind == ChangeKind::Sync) {
                    return Err(Code::InvalidArgument.refuse(
                        "A sync has moved `HEAD` too, so only the last one can be undone, and only whole.",
                        "Run `onepen undo ID` in a terminal, with no path.",
                    ));
                }
                let adoptions = work::adoptions(&db, seq)?;
                if !adoptions.is_empty() {
                    if !dry_run {
                        self.undo_adoption(header(), (seq, &adoptions))?;
                    }
                    return if dry_run { Ok(undone) } else { self.undone(caller, landed, undone) };
                }
                self.draft_of_change(seq, &paths)?
            }
            None if sessions.is_empty() => {
                return Err(Code::InvalidArgument
                    .refuse("Nothing is named to undo.", "Name a change or a session."));
            }
            None => {
                let mut choice = Choice::new(&db, &sessions, uncertain)?;
                choice.left_out = self.refresh(caller, &sessions)?;
                choice.left_out.retain(|LeftOut { path, .. }| is_within(&paths, path));
                let draft = self.draft_of_sessions(&mut choice, &paths)?;
                (undone.uncertain, undone.left_out) = (choice.uncertain_ids(&db)?, choice.left_out);
                draft
            }
        };
        if stuck.is_empty() {
            let now = |path: &WorkspacePath| targets.get(path)?.blob();
            let texts = |path: &_| Some([now(path)?.bytes(), wanted.get(path)?.blob.bytes()]);
            for Broken { path, seq, fault, later } in
                veto::of_undo(self.tracker.source(&db), &undoes, texts)?
            {
                let (obstacle, now) = (Obstacle::Breaks(fault), now(&path).cloned());
                stuck.push(Stuck { path, seq, obstacle, later, now });
            }
        }
        undone.conflicts =
            stuck.into_iter().map(|it| self.explain(caller, it)).collect::<Result<_, _>>()?;
        let unchanged = undoes
            .iter()
            .filter_map(|(_, path)| targets.get(path))
            .find(|it| it.found.is_some())
            .cloned();
        let mut plans = revert::plans(targets, wanted)?;
        // Changes that cancel each other out end with no file changed.
        if let Some(target) = unchanged
            && plans.is_empty()
            && !sessions.is_empty()
        {
            plans.push(Plan::Leave { target });
        }
        let rows: Vec<_> = plans.iter().map(Plan::row).collect();
        undone.refusal = explain::refusal(&undone.conflicts)
            .or_else(|| {
                if partial {
                    None
                } else {
                    LeftOut::check(&undone.left_out, "Nothing was undone").err()
                }
            })
            .or_else(|| plans.is_empty().then(nothing_to_undo))
            .or_else(|| {
                rows.iter()
                    .flat_map(|row| row.paths())
                    .find_map(|path| self.check_may_undo(caller, path).err())
            });
        if let Some(refusal) = &undone.refusal {
            tracing::info!(rule = %refusal.code, "an undo was refused");
        }
        if dry_run || undone.refusal.is_some() {
            let mut showing = Showing::new(self.tracker.source(&db), caller.session.is_some());
            if undone.conflicts.is_empty() {
                undone.files = plans.iter().map(|plan| showing.plan(plan)).collect();
            }
            return Ok(undone);
        }

        let header = header();
        let seq = header.seq;
        self.shared.journal.write(Survives::Kill, move |db| {
            undoes.iter().try_for_each(|(target, path)| lineage::note_undo(db, seq, *target, path))
        })?;
        let result = self.writer.write(&hold, header, &plans, UMASK, landed)?;
        self.settling.tell_displaced(&plans, &result);
        drop(hold);
        self.undone(caller, result, undone)
    }

    /// Locks and reads these files.
    fn begin_draft(&self, paths: &[&WorkspacePath]) -> Result<Draft<'_>, Refusal> {
        Refusal::check_limit("The undo", paths.len(), "files", UNDO_FILES, NARROW)?;
        let keys: HashSet<_> = paths.iter().map(|path| self.shared.key(path)).collect();
        self.writer.thaw(|frozen| keys.iter().any(|key| frozen.holds(key)));
        self.writer.sweep_if_due();
        self.settling.before_touching(paths, Touch::Write);
        let hold = self.shared.locks.take(keys);

        let (mut targets, mut keys, mut size) = (BTreeMap::new(), HashSet::new(), 0);
        for &path in paths {
            if targets.contains_key(path) {
                continue;
            }
            self.writer.check_not_frozen(&self.shared.key(path))?;
            let mut target =
                self.settling.look_past_commands(path).map_err(|it| match it.code {
                    Code::PathNotAllowed => Refusal { hint: CLEAR_THE_WAY.into(), ..it },
                    _ => it,
                })?;
            // A file that was only respelled is found under both names.
            if !keys.insert(self.shared.key(path)) {
                (target.found, target.known) = (None, None);
            }
            size += target.blob().map_or(0, |blob| blob.bytes().len());
            Refusal::check_limit("The undo", size, "bytes or more", UNDO_BYTES, NARROW)?;
            targets.insert(path.clone(), target);
        }
        let wanted = targets
            .iter()
            .filter_map(|(path, it)| Some((path.clone(), revert::file(it)?)))
            .collect();
        Ok(Draft { hold, targets, wanted, undoes: BTreeSet::new(), stuck: Vec::new() })
    }

    /// The record of a locked path, as its file is now.
    fn record_of(
        &self,
        records: &mut Records,
        draft: &Draft,
        path: &WorkspacePath,
    ) -> Result<TrackedFile, Refusal> {
        let found =
            revert::file(&draft.targets[path]).map(|it| snapshot(path, it.blob.bytes(), it.mode));
        let (now, head) = (
            Change::new(self.shared.last_seq(), records.source.now, Actor::Outside),
            records.head.clone(),
        );
        records.open(path, found.as_ref(), head.as_deref(), &now)
    }

    fn draft_of_sessions(
        &self,
        choice: &mut Choice,
        within: &[WorkspacePath],
    ) -> Result<Draft<'_>, Refusal> {
        let (mut own, mut former_names, mut on_disk) = (Vec::new(), BTreeSet::new(), 0);
        let tree = self.shared.surroundings.work_tree();
        self.tracker.read(|records| {
            for path in choice.paths(records)? {
                let Some(file) = records.get(&path)?.filter(|it| is_file_within(within, &path, it))
                else {
                    continue;
                };
                choice.note_left_out(&path, &file);
                let mut changes = file.changes().into_iter().chain(file.droppers());
                if changes.any(|change| choice.takes(change)) && file.unreadable().is_none() {
                    let was = file.revert(&|change| choice.takes(change)).ok().flatten();
                    let name = was.map(|was| was.path).filter(|name| name != path.as_str());
                    former_names.extend(name.as_deref().map(WorkspacePath::parse).transpose()?);
                    on_disk += tree.and_then(|tree| tree.size(&path)).unwrap_or(0) as usize;
                    Refusal::check_limit("The undo", on_disk, "bytes or more", UNDO_BYTES, NARROW)?;
                    own.push(path);
                    Refusal::check_limit(
                        "The undo",
                        own.len(),
                        "files or more",
                        UNDO_FILES,
                        NARROW,
                    )?;
                }
            }
            Ok(())
        })?;
        // A file that is there comes before the names that it has left.
        own.sort_by_key(|path| former_names.contains(path));
        let mut draft = self.begin_draft(&Vec::from_iter(own.iter().chain(&former_names)))?;

        let (mut moved, mut size) = (Vec::new(), 0);
        self.tracker.read(|records| {
            for path in &own {
                let file = self.record_of(records, &draft, path)?;
                let was = match file.revert(&|change| choice.takes(change)) {
                    Ok(was) => was,
                    Err(overlap) => {
                        draft.stuck.push(self.stuck_at(path, &file, overlap));
                        continue;
                    }
                };
                let taken = file.changes().into_iter().filter(|change| choice.takes(change));
                let mut seqs: Vec<_> = taken.map(|change| change.seq).collect();
                if was != file.current() {
                    seqs.extend(file.droppers().filter(|it| choice.takes(it)).map(|it| it.seq));
                }
                draft.undoes.extend(seqs.iter().map(|seq| (*seq, path.clone())));
                let home = draft.wanted.remove(path).and_then(|file| file.home);
                let Some(was) = was else { continue };
                size += was.bytes.len();
                Refusal::check_limit("The undo", size, "bytes or more", UNDO_BYTES, NARROW)?;
                let name = WorkspacePath::parse(&was.path)?;
                let file = File { blob: Blob::new(was.bytes), mode: Some(was.mode), home };
                match seqs.last() {
                    Some(seq) if name != *path => moved.push((name, file, *seq)),
                    _ => drop(draft.wanted.insert(name, file)),
                }
            }
            Ok(())
        })?;
        // At its committed name, a file that moves back takes the place of the copy from `HEAD`.
        for (path, file, seq) in moved {
            let now = draft.wanted.get(&path).filter(|there| there.home.is_some());
            let is_locked = draft.targets.contains_key(&path);
            if (now.is_some() || !is_locked) && draft.stuck.iter().all(|stuck| stuck.path != path) {
                let now = now.map(|there| there.blob.clone());
                draft.stuck.push(Stuck {
                    path: path.clone(),
                    seq,
                    obstacle: Obstacle::Occupied,
                    later: None,
                    now,
                });
            }
            draft.undoes.insert((seq, path.clone()));
            draft.wanted.insert(path, file);
        }
        Ok(draft)
    }

    fn draft_of_change(&self, seq: u64, within: &[WorkspacePath]) -> Result<Draft<'_>, Refusal> {
        let acts = self.acts_to_undo(seq, within)?;
        let names = |(act, later): &'_ (Act, Vec<WorkspacePath>)| {
            Vec::from_iter(
                [&act.file.path].into_iter().chain(&act.file.source).chain(later).cloned(),
            )
        };
        let paths: Vec<_> = acts.iter().flat_map(names).collect();
        let mut draft = self.begin_draft(&Vec::from_iter(&paths))?;
        let mut files = Files {
            at: std::mem::take(&mut draft.wanted),
            contents: &|version| self.shared.contents(version),
            encoding: &|path| self.shared.settings.encoding_of(path),
        };
        let mut size = 0;
        self.tracker.read(|records| {
            for (Act { file: row, .. }, later) in &acts {
                // While the change is uncommitted, the record knows its lines, whatever came since.
                let path = later.last().unwrap_or(&row.path);
                let file = self.record_of(records, &draft, path)?;
                let recorded =
                    file.has_all_of(seq).then(|| file.revert(&|change| change.seq == seq));
                if let (Some(Ok(Some(was))), Some(now)) = (&recorded, files.at.get_mut(path))
                    && (was.path == path.as_str() && row.old_mode == row.new_mode)
                {
                    now.blob = Blob::new(was.bytes.clone());
                } else if let Err((path, obstacle)) = files.revert(row, later) {
                    let later =
                        recorded.and_then(Result::err).map(|it| (it.later.actor, it.later.seq));
                    let now = files.at.get(&path).map(|file| file.blob.clone());
                    draft.stuck.push(Stuck { path, seq, obstacle, later, now });
                }
                let restored = files.at.get(&row.path).filter(|file| file.home.is_none());
                size += restored.map_or(0, |file| file.blob.bytes().len());
                Refusal::check_limit("The undo", size, "bytes or more", UNDO_BYTES, NARROW)?;
            }
            Ok(())
        })?;
        Ok(Draft {
            wanted: files.at,
            undoes: paths.into_iter().map(|path| (seq, path)).collect(),
            ..draft
        })
    }

    /// What a change did to each file and is not undone, with the names that the file has had since.
    fn acts_to_undo(
        &self,
        seq: u64,
        within: &[WorkspacePath],
    ) -> Result<Vec<(Act, Vec<WorkspacePath>)>, Refusal> {
        let db = self.shared.journal.reader()?;
        let change = history::record(&db, seq)?;
        match change.outcome {
            Outcome::Applied => {}
            Outcome::Rejected => {
                let message = format!("Change {} was rejected, so it changed nothing.", change.id);
                return Err(Code::InvalidArgument.refuse(message, "There is nothing to undo."));
            }
            Outcome::Unknown => {
                let message = format!("It is not known whether change {} happened.", change.id);
                return Err(Code::ResourceRecovering.refuse(message, "See `onepen status`."));
            }
        }
        let (mut acts, mut undone) = (Vec::new(), None);
        let mut all = lineage::of_change(&db, seq)?;
        all.retain(|act| act.file.paths().any(|path| is_within(within, path)));
        Refusal::check_limit("The undo", all.len(), "files", UNDO_FILES, NARROW)?;
        for mut act in all {
            if let Some(by) = lineage::undone_by(&db, &act)? {
                undone = Some(by);
                continue;
            }
            if let Some(next) = lineage::after(&db, "path", &act.file.path, seq)?
                && lineage::undone_by(&db, &next)?.is_none()
            {
                act.absorb_put_back(&next);
            }
            let (mut later, mut since) = (Vec::new(), seq);
            while later.len() < MOVES
                && let Some(moved) =
                    lineage::after(&db, "source", later.last().unwrap_or(&act.file.path), since)?
            {
                since = moved.header.seq;
                later.push(moved.file.path);
            }
            acts.push((act, later));
        }
        match undone {
            Some(by) if acts.is_empty() => Err(Code::NotFound.refuse(
                format!("Change {} is undone already.", change.id),
                format!("`onepen undo {by}` brings it back."),
            )),
            _ => Ok(acts),
        }
    }

    fn check_may_undo(&self, caller: &Caller, path: &WorkspacePath) -> Result<(), Refusal> {
        match caller.session {
            Some(_) => target::check_changeable(path, &self.shared.guard_files)?,
            None => target::check_not_private(path)?,
        }
        let (key, live) = (self.shared.key(path), self.sessions.live());
        live.claims.blocking(&key, caller.id()).map_or(Ok(()), |claim| {
            let hint = "Try again when the claim has ended. A person can free it in `onepen ui`.";
            Err(Refusal { hint: hint.into(), ..claim.busy(path, self.shared.clock.now()) })
        })
    }

    /// Completes the reply with what the change on record did.
    fn undone(
        &self,
        caller: &Caller,
        result: ChangeResult,
        undone: Undone,
    ) -> Result<Undone, Refusal> {
        let (ChangeResult { id, refusal, .. }, db) = (result, self.shared.journal.reader()?);
        let (Some((seq, _)), None) = (changes::find(&db, caller.id(), &id)?, &refusal) else {
            return Ok(Undone { refusal, ..undone });
        };
        let mut showing = Showing::new(self.tracker.source(&db), caller.session.is_some());
        let files = changes::files(&db, seq)?.iter().filter_map(|row| showing.row(row)).collect();
        Ok(Undone { id: Some(id), files, ..undone })
    }
}

fn nothing_to_undo() -> Refusal {
    let message =
        "There is nothing to undo there: no such work is on record, or it is committed or gone.";
    Code::NotFound.refuse(message, "`onepen log` lists the changes, to undo one by its id.")
}

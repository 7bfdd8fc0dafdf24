//! Undo: finds what to take back, merges that with later work, and makes it a change like any other.

mod explain;
mod scope;

use std::collections::{BTreeMap, HashSet};

use onepen_protocol::{
    Code, Refusal, Version, WorkspacePath,
    change::{ChangeResult, Outcome},
    history::{Conflict, FileDiff, Undo, Undone},
};
pub(super) use scope::Scope;

use super::{
    LATEST, UNDO,
    diff::Showing,
    revert::{File, Files},
    trail::MOVES,
};
use crate::{
    Coordinator,
    commands::Touch,
    journal::{
        Survives,
        changes::{self, FileRow},
        lineage,
    },
    locks::Hold,
    rpc::{Caller, check_id},
    target::{self, Target},
    writer::Plan,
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

/// An undo that is worked out, with its paths locked.
pub(super) struct Draft<'a> {
    hold: Hold<'a>,
    pub plans: Vec<Plan>,
    pub conflicts: Vec<Conflict>,
}

impl Coordinator {
    pub(crate) fn undo(&self, caller: &Caller, request: Undo) -> Result<Undone, Refusal> {
        let Undo { id, change, sessions, paths, uncertain, dry_run } = request;
        let asked = serde_json::to_vec(&(&change, &sessions, &paths, uncertain));
        let fingerprint = Version::of(&asked.expect("plain data"));
        let _id = self.lock_id(caller, &id);
        if !dry_run {
            check_id("The change's id", &id)?;
            if let Some(first) = self.first_outcome(caller, &id, fingerprint)? {
                return self.undone(caller, first, Vec::new());
            }
        }
        self.look_at_own_command(caller)?;
        let scope = match change {
            Some(change) => self.scope_of_change(self.find_change(&change, &sessions)?, &paths)?,
            None if sessions.is_empty() => {
                let hint = "Name a change or a session.";
                return Err(Code::InvalidArgument.refuse("Nothing is named to undo.", hint));
            }
            None => self.scope_of_sessions(&self.families(&sessions)?, &paths, uncertain)?,
        };
        let Draft { hold, plans, conflicts } = self.draft(caller, &scope)?;
        let uncertain = scope.uncertain;
        if let Some(refusal) = explain::refusal(&plans, &conflicts) {
            return Ok(Undone {
                refusal: Some(refusal),
                conflicts,
                uncertain,
                ..Undone::default()
            });
        }
        let rows: Vec<_> = plans.iter().map(Plan::row).collect();
        let touched = || rows.iter().flat_map(|row| row.source.iter().chain([&row.path]));
        let refusal = touched().try_for_each(|path| self.check_may_undo(caller, path)).err();
        if dry_run || refusal.is_some() {
            let mut showing = Showing::new(self, caller);
            let files = plans.iter().map(|plan| showing.plan(plan, false)).collect();
            return Ok(Undone { refusal, files, uncertain, ..Undone::default() });
        }

        let head = self.head(caller.id(), &id, UNDO, Some(fingerprint));
        let (seq, mut targets) = (head.seq, Vec::new());
        for (act, later) in &scope.acts {
            let names = later.iter().chain([&act.file.path]).chain(&act.file.source);
            targets.extend(names.map(|path| (act.seq, path.clone())));
        }
        self.journal.write(Survives::Kill, move |db| {
            targets.iter().try_for_each(|(target, path)| lineage::note_undo(db, seq, *target, path))
        })?;
        let landed = ChangeResult::bare(id, Outcome::Applied, None);
        let result = self.write(&hold, head, &plans, UMASK, landed)?;
        self.tell_displaced(&plans, &result);
        if result.refusal.is_none() {
            // The files are right either way. Without this, their lines are only nobody's.
            let _ = self.revive_work(&rows);
        }
        drop(hold);
        self.undone(caller, result, uncertain)
    }

    /// Locks the files, and takes the scope's changes back in memory, newest first.
    pub(super) fn draft(&self, caller: &Caller, scope: &Scope) -> Result<Draft<'_>, Refusal> {
        let mut seen = HashSet::new();
        let mut paths = Vec::new();
        for (act, later) in &scope.acts {
            let names = [&act.file.path].into_iter().chain(&act.file.source).chain(later);
            paths.extend(names.filter(|path| seen.insert(*path)));
        }
        Refusal::check_limit("The undo", paths.len(), "files", UNDO_FILES, NARROW)?;
        let keys: HashSet<_> = paths.iter().map(|path| self.key(path)).collect();
        self.thaw(|frozen| keys.iter().any(|key| frozen.holds(key)));
        self.sweep_if_due();
        self.before_touching(paths.iter().copied(), Touch::Write);
        let hold = self.locks.take(keys);

        let (mut targets, mut keys, mut size) = (BTreeMap::new(), HashSet::new(), 0);
        for path in paths {
            self.check_not_frozen(&self.key(path))?;
            let mut target = self.look_past_commands(path).map_err(|it| match it.code {
                Code::PathNotAllowed => Refusal { hint: CLEAR_THE_WAY.into(), ..it },
                _ => it,
            })?;
            // A file that was only respelled is found under both names.
            if !keys.insert(self.key(path)) {
                (target.found, target.known) = (None, None);
            }
            size += target.blob().map_or(0, |blob| blob.bytes().len());
            Refusal::check_limit("The undo", size, "bytes or more", UNDO_BYTES, NARROW)?;
            targets.insert(path.clone(), target);
        }
        let found = targets.iter().filter_map(|(path, target)| Some((path.clone(), file(target)?)));
        let mut files = Files {
            at: found.collect(),
            contents: &|version| self.contents(version),
            encoding: &|path| self.settings.encoding_of(path),
            tidied: &|path| self.tidied_lines(path),
        };
        let (mut conflicts, mut stuck) = (Vec::new(), HashSet::new());
        for (act, later) in &scope.acts {
            if !stuck.contains(&act.file.path)
                && let Err((path, obstacle)) = files.revert(&act.file, later)
            {
                let now = files.at.get(&path).map(|file| &file.blob);
                conflicts.push(self.explain(caller, scope, act, (path, now), obstacle)?);
                stuck.insert(&act.file.path);
            }
            let restored = files.at.get(&act.file.path).filter(|file| file.home.is_none());
            size += restored.map_or(0, |file| file.blob.bytes().len());
            Refusal::check_limit("The undo", size, "bytes or more", UNDO_BYTES, NARROW)?;
        }
        Ok(Draft { hold, plans: plans(targets, files.at)?, conflicts })
    }

    fn check_may_undo(&self, caller: &Caller, path: &WorkspacePath) -> Result<(), Refusal> {
        match caller.session {
            Some(_) => target::check_changeable(path)?,
            None => target::check_not_private(path)?,
        }
        let (key, room) = (self.key(path), self.room());
        let claim = room.claims.blocking(&key, caller.id());
        claim.map_or(Ok(()), |claim| {
            let hint = "Try again when the claim has ended. A person can free it in `onepen ui`.";
            Err(Refusal { hint: hint.into(), ..claim.busy(path, self.clock.now()) })
        })
    }

    /// Gives the lines that an undo has brought back to those who wrote them.
    fn revive_work(&self, rows: &[FileRow]) -> Result<(), Refusal> {
        let mut revived = Vec::new();
        for row in rows {
            for (path, now) in
                row.source.iter().map(|path| (path, None)).chain([(&row.path, row.new)])
            {
                let work = self.replay(path, (LATEST, now), MOVES / 8)?.revived;
                if !work.is_empty() && !self.surroundings.is_generated(path) {
                    revived.push((path.clone(), work));
                }
            }
        }
        self.revive(revived)
    }

    fn undone(
        &self,
        caller: &Caller,
        ChangeResult { id, refusal, .. }: ChangeResult,
        uncertain: Vec<String>,
    ) -> Result<Undone, Refusal> {
        let files = |seq| -> Result<Vec<FileDiff>, Refusal> {
            let (rows, mut showing) =
                (self.journal.read(|db| changes::files(db, seq))?, Showing::new(self, caller));
            Ok(rows.iter().filter_map(|row| showing.row(row)).collect())
        };
        let made = self.journal.read(|db| changes::find(db, caller.id(), &id))?;
        let files = made.filter(|_| refusal.is_none()).map(|(seq, _)| files(seq)).transpose()?;
        Ok(Undone {
            id: refusal.is_none().then_some(id),
            refusal,
            files: files.unwrap_or_default(),
            conflicts: Vec::new(),
            uncertain,
        })
    }
}

fn file(target: &Target) -> Option<File> {
    Some(File {
        blob: target.blob()?.clone(),
        mode: target.found.as_ref().map(|found| found.mode()),
        home: Some(target.path().clone()),
    })
}

/// What takes the disk from `targets` to `wanted`.
fn plans(
    mut targets: BTreeMap<WorkspacePath, Target>,
    wanted: BTreeMap<WorkspacePath, File>,
) -> Result<Vec<Plan>, Refusal> {
    let mut plans = Vec::new();
    for (path, File { blob, mode, home }) in &wanted {
        let Some(target) = targets.remove(path) else { continue };
        let is_same = |file: &File| file.blob.version() == blob.version() && file.mode == *mode;
        if file(&target).is_some_and(|file| is_same(&file)) {
            continue;
        }
        target.check_one_name()?;
        let moves_from = home.as_ref().filter(|home| {
            let keeps_mode = |from: &Target| file(from).is_some_and(|file| file.mode == *mode);
            target.found.is_none()
                && !wanted.contains_key(home)
                && targets.get(home).is_some_and(keeps_mode)
        });
        plans.push(match moves_from.and_then(|home| targets.remove(home)) {
            Some(from) => {
                let content = file(&from).filter(|file| !is_same(file)).map(|_| blob.clone());
                Plan::Move { from, to: target, content }
            }
            None => Plan::Put { target, content: blob.clone(), mode: *mode },
        });
    }
    let gone = targets.into_values().filter(|target| target.found.is_some());
    plans.extend(gone.map(|target| Plan::Delete { target }));
    Ok(plans)
}

//! Diffs of a change, and of sessions' uncommitted work.

use std::collections::BTreeSet;

use onepen_protocol::{
    Code, Refusal, WorkspacePath,
    change::Effect,
    history::{Diffs, FileDiff, Hidden, ShowDiff},
    records::Kept,
};
use onepen_text::{Budget, Diff, Document};

use super::{is_within, pick::Choice, trail::bytes};
use crate::{
    Coordinator,
    journal::{
        changes::{self, FileRow},
        history,
    },
    rpc::Caller,
    writer::Plan,
};

/// The hunks of one reply. With JSON's escapes they still fit a frame.
const ROOM_BYTES: usize = 12 << 20;
const CONTEXT_LINES: usize = 3;

/// The diffs of one reply.
pub(super) struct Showing<'a> {
    coordinator: &'a Coordinator,
    caller: &'a Caller,
    room: Budget,
}

impl<'a> Showing<'a> {
    pub(super) fn new(coordinator: &'a Coordinator, caller: &'a Caller) -> Self {
        Self { coordinator, caller, room: Budget { bytes: ROOM_BYTES, lines: ROOM_BYTES } }
    }

    /// `None` if the change was refused before its effect was known.
    pub(super) fn row(&mut self, row: &FileRow) -> Option<FileDiff> {
        row.effect?;
        let blobs = self.coordinator.blob(row.old).zip(self.coordinator.blob(row.new));
        let sides = blobs.as_ref().map(|(old, new)| [bytes(old), bytes(new)]);
        Some(self.file(row, sides.or((row.old == row.new).then_some([None, None]))))
    }

    /// What a plan does, or with `backwards`, what would undo it.
    pub(super) fn plan(&mut self, plan: &Plan, backwards: bool) -> FileDiff {
        let (old, new) = match plan {
            Plan::Put { target, content, .. } => (target.blob(), Some(content)),
            Plan::Delete { target } => (target.blob(), None),
            Plan::Move { from, content, .. } => (from.blob(), content.as_ref().or(from.blob())),
            Plan::Leave { target } => (target.blob(), target.blob()),
        };
        let (mut row, mut sides) = (plan.row(), [old, new].map(|blob| Some(blob?.bytes())));
        if backwards {
            sides.reverse();
            (row.old_mode, row.new_mode) = (row.new_mode, row.old_mode);
            match &mut row.source {
                Some(source) => std::mem::swap(source, &mut row.path),
                None => row.effect = Some(effect(sides)),
            }
        }
        self.file(&row, Some(sides))
    }

    /// `sides` is `None` if the contents are gone.
    fn file(&mut self, row: &FileRow, sides: Option<[Option<&[u8]>; 2]>) -> FileDiff {
        let mut file = FileDiff {
            path: row.path.clone(),
            from: row.source.clone(),
            effect: row.effect.unwrap_or(Effect::Unchanged),
            old_mode: row.old_mode,
            new_mode: row.new_mode,
            added: 0,
            removed: 0,
            hunks: String::new(),
            hidden: None,
        };
        file.hidden = self.fill(&mut file, sides).err();
        file
    }

    fn fill(
        &mut self,
        file: &mut FileDiff,
        sides: Option<[Option<&[u8]>; 2]>,
    ) -> Result<(), Hidden> {
        let [old, new] = sides.ok_or(Hidden::Gone)?.map(Option::unwrap_or_default);
        if old == new {
            return Ok(());
        }
        let mut names = file.from.iter().chain([&file.path]);
        if names.any(|path| self.coordinator.is_secret_from(self.caller, path)) {
            return Err(Hidden::Ignored);
        }
        let encoding = self.coordinator.settings.encoding_of(&file.path);
        let [Ok(old), Ok(new)] = [old, new].map(|bytes| Document::decode(bytes, encoding)) else {
            return Err(Hidden::Binary);
        };
        let (old, new) = (old.text(), new.text());
        let diff = Diff::new(old, new);
        for hunk in diff.hunks() {
            file.removed += old[hunk.old.clone()].lines().count();
            file.added += new[hunk.new.clone()].lines().count();
        }
        let shown = diff.render(CONTEXT_LINES, 0, &mut self.room);
        if !shown.whole {
            return Err(Hidden::TooLarge);
        }
        file.hunks = shown.text + if diff.hunks().is_empty() { "" } else { "\n" };
        Ok(())
    }
}

pub(super) fn effect(sides: [Option<&[u8]>; 2]) -> Effect {
    match sides {
        [None, _] => Effect::Created,
        [_, None] => Effect::Deleted,
        _ => Effect::Updated,
    }
}

impl Coordinator {
    pub(crate) fn show_diff(&self, caller: &Caller, request: ShowDiff) -> Result<Diffs, Refusal> {
        let ShowDiff { change, sessions, paths, uncertain } = request;
        if let Some(change) = change {
            return self.diff_of_change(caller, self.find_change(&change, &sessions)?, &paths);
        }
        let (family, mut showing) = (self.families(&sessions)?, Showing::new(self, caller));
        self.look_at_own_command(caller)?;
        let mut files = Vec::new();
        let left_out;
        if self.is_in_git() {
            let choice = match family.is_empty() {
                true => Choice::AllSessions,
                false => Choice::Family { ids: &family, with_uncertain: uncertain },
            };
            let mut seqs = BTreeSet::new();
            self.each_shown_file(
                |path| is_within(&paths, path),
                |file| {
                    seqs.extend(choice.leaves_out(&file.work));
                    if let Some(picked) = self.committable(&file, &choice) {
                        let sides = [file.head.bytes(), picked.content.as_deref()];
                        let row = FileRow {
                            effect: Some(effect(sides)),
                            new_mode: file.mode.filter(|_| picked.sets_mode),
                            ..FileRow::named(file.path.clone())
                        };
                        files.push(showing.file(&row, Some(sides)));
                    }
                    Ok(())
                },
            )?;
            left_out = self.ids_of(seqs)?;
        } else {
            // With no commit to differ from, a session's work is what its undo would take away.
            let workers = self.list_work(caller, Default::default())?.work;
            let workers: Vec<_> = workers.into_iter().map(|work| work.session_id).collect();
            let uncertain = uncertain || family.is_empty();
            let family = if family.is_empty() { self.families(&workers)? } else { family };
            let scope = self.scope_of_sessions(&family, &paths, uncertain)?;
            let draft = self.draft(caller, &scope)?;
            left_out = scope.uncertain;
            if let Some(conflict) = draft.conflicts.first() {
                return Err(Code::VersionConflict.refuse(
                    format!(
                        "The work cannot be told apart in {}: {}.",
                        conflict.path, conflict.reason
                    ),
                    "Ask for one change by its id, or for both sessions at once.",
                ));
            }
            files.extend(draft.plans.iter().map(|plan| showing.plan(plan, true)));
        }
        Ok(Diffs { files, uncertain: left_out, ..Diffs::default() })
    }

    fn diff_of_change(
        &self,
        caller: &Caller,
        seq: u64,
        paths: &[WorkspacePath],
    ) -> Result<Diffs, Refusal> {
        let (change, mut rows) =
            self.journal.read(|db| Ok((history::record(db, seq)?, changes::files(db, seq)?)))?;
        rows.retain(|row| row.source.iter().chain([&row.path]).any(|path| is_within(paths, path)));
        let mut showing = Showing::new(self, caller);
        let files = rows.iter().filter_map(|row| showing.row(row)).collect();
        let kept = change.kept.iter().filter(|kept| is_within(paths, &kept.path));
        let kept = kept.filter_map(|Kept { path, version }| {
            let old = rows.iter().find(|row| row.path == *path).and_then(|row| row.old);
            showing.row(&FileRow {
                effect: Some(if old.is_some() { Effect::Updated } else { Effect::Created }),
                old,
                new: Some(*version),
                ..FileRow::named(path.clone())
            })
        });
        Ok(Diffs { kept: kept.collect(), files, change: Some(change), uncertain: Vec::new() })
    }
}

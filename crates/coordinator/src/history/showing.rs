//! Turns two versions of a file into a diff for a reply.

use onepen_journal::{
    changes::FileRow,
    contents::{self, Blob},
};
use onepen_protocol::{
    Version,
    change::Effect,
    history::{FileDiff, Hidden},
};
use onepen_text::{Budget, Diff, Document};

use crate::{failure::OrLog, tracker::records::Source, write::plan::Plan};

/// The hunks of one reply. With JSON's escapes they still fit a frame.
const ROOM_BYTES: usize = 12 << 20;
const CONTEXT_LINES: usize = 3;

/// The diffs of one reply.
pub(super) struct Showing<'a> {
    source: Source<'a>,
    /// A session asks, which is not shown what a file held that git ignores.
    for_session: bool,
    room: Budget,
}

impl<'a> Showing<'a> {
    pub(super) fn new(source: Source<'a>, for_session: bool) -> Self {
        Self { source, for_session, room: Budget { bytes: ROOM_BYTES, lines: ROOM_BYTES } }
    }

    pub(super) fn plan(&mut self, plan: &Plan) -> FileDiff {
        let sides = match plan {
            Plan::Put { target, content, .. } => [target.blob(), Some(content)],
            Plan::Delete { target } => [target.blob(), None],
            Plan::Move { from, content, .. } => [from.blob(), content.as_ref().or(from.blob())],
            Plan::Leave { target } => [target.blob(), target.blob()],
        };
        self.file(&plan.row(), Some(sides.map(|blob| Some(blob?.bytes()))))
    }

    /// `None` if the change was refused before its effect was known.
    pub(super) fn row(&mut self, row: &FileRow) -> Option<FileDiff> {
        row.effect?;
        let load = |version| self.source.blob(version).or_log("contents were not read").flatten();
        let blobs = load(row.old).zip(load(row.new));
        let sides =
            blobs.as_ref().map(|(old, new)| [old, new].map(|it| it.as_ref().map(Blob::bytes)));
        Some(self.file(row, sides.or((row.old == row.new).then_some([None, None]))))
    }

    /// `sides` is `None` if the contents are gone.
    pub(super) fn file(&mut self, row: &FileRow, sides: Option<[Option<&[u8]>; 2]>) -> FileDiff {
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
            needs: Vec::new(),
            uncertain: false,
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
        if self.for_session && names.any(|path| self.source.surroundings.is_ignored(path)) {
            return Err(Hidden::Ignored);
        }
        let is_secret = |bytes: &[u8]| {
            let marked = contents::is_secret(self.source.db, Version::of(bytes));
            marked.or_log("a secret's mark was not read").unwrap_or(true)
        };
        if self.for_session && (is_secret(old) || is_secret(new)) {
            return Err(Hidden::Ignored);
        }
        let encoding = self.source.settings.encoding_of(&file.path);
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

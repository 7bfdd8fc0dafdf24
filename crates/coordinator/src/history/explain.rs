//! Says why an undo cannot be made.

use onepen_journal::{
    Actor,
    contents::Blob,
    lineage::{self, LATEST},
};
use onepen_ownership::{Overlap, TrackedFile};
use onepen_protocol::{Code, Refusal, WorkspacePath, history::Conflict};
use onepen_text::{Budget, Diff, Document, line_at, name_lines};

use crate::{
    caller::Caller,
    history::{History, revert::Obstacle},
};

/// What is shown of the later work in one file.
const SHOWN: Budget = Budget { bytes: 4_000, lines: 30 };
const CONTEXT_LINES: usize = 1;

/// A change that cannot be taken back in one file.
pub(super) struct Stuck {
    pub path: WorkspacePath,
    pub seq: u64,
    pub obstacle: Obstacle,
    /// Who is in the way and with which seq, if the file's record knows.
    pub later: Option<(Actor, u64)>,
    /// What the file holds.
    pub now: Option<Blob>,
}

pub(super) fn refusal(conflicts: &[Conflict]) -> Option<Refusal> {
    let Conflict { path, reason, .. } = conflicts.first()?;
    let more = match conflicts.len() - 1 {
        0 => String::new(),
        1 => ", and 1 more file is in the way".into(),
        more => format!(", and {more} more files are in the way"),
    };
    Some(Code::VersionConflict.refuse(
        format!("Nothing was undone. In {path}, {reason}{more}."),
        "Undo the later change first, or name only the other files after `--`.",
    ))
}

impl History {
    pub(super) fn stuck_at(
        &self,
        path: &WorkspacePath,
        file: &TrackedFile,
        overlap: Overlap,
    ) -> Stuck {
        let now = file.current().map(|current| Blob::new(current.bytes));
        let text = now.as_ref().and_then(|now| {
            Document::decode(now.bytes(), self.shared.settings.encoding_of(path)).ok()
        });
        let offset = |text: &Document, line| {
            text.text().split_inclusive('\n').take(line).map(str::len).sum()
        };
        let obstacle = match (&now, text) {
            (None, _) => Obstacle::Deleted,
            _ if overlap.has_made_file => Obstacle::Occupied,
            (_, Some(text)) if overlap.lines.end > 0 => {
                let range = offset(&text, overlap.lines.start)..offset(&text, overlap.lines.end);
                Obstacle::Lines(vec![range])
            }
            _ => Obstacle::Changed,
        };
        let later = Some((overlap.later.actor, overlap.later.seq));
        Stuck { path: path.clone(), seq: overlap.earlier.seq, obstacle, later, now }
    }

    pub(super) fn explain(&self, caller: &Caller, stuck: Stuck) -> Result<Conflict, Refusal> {
        let (Stuck { path, seq, obstacle, later, now }, db) =
            (stuck, self.shared.journal.reader()?);
        let newest = lineage::before(&db, &path, LATEST, 1)?.pop().map(|act| act.header);
        let later = later.or(newest.filter(|it| it.seq > seq).map(|it| (it.actor, it.seq)));
        let (actor, later) = later.unwrap_or((Actor::Outside, 0));
        let name = if actor == Actor::Outside {
            "an outside program".into()
        } else {
            self.name(actor.id())?
        };
        let who = lineage::id_of(&db, later)?.map_or(name.clone(), |id| format!("{name} ({id})"));

        let then = lineage::of_change(&db, seq)?.into_iter().find(|act| act.file.path == path);
        let then = then.and_then(|act| self.shared.contents(act.file.new?));
        let texts = [&then, &now].map(|blob| {
            Document::decode(blob.as_ref()?.bytes(), self.shared.settings.encoding_of(&path)).ok()
        });
        let mut near = 0;
        let reason = match (obstacle, &texts[1]) {
            (Obstacle::Lines(ranges), Some(now)) => {
                near = ranges.first().map_or(0, |range| range.start);
                if ranges.iter().all(|range| range.is_empty()) {
                    format!("{who} has since removed lines at line {}", line_at(now.text(), near))
                } else {
                    format!(
                        "{who} has since changed {}",
                        name_lines(now.text(), &ranges.into_iter().collect())
                    )
                }
            }
            (Obstacle::Breaks(fault), _) if !self.is_secret_from(caller, &path) => {
                near = fault.places.iter().next().map_or(0, |place| place.start);
                format!("{who} has since made a change that would be left with {fault}")
            }
            (Obstacle::Lines(_) | Obstacle::Changed | Obstacle::Breaks(_), _) => {
                format!("{who} has since changed the file")
            }
            (Obstacle::Deleted, _) => format!("{who} has since deleted the file"),
            (Obstacle::MovedOn, _) => format!("{who} has since moved the file"),
            (Obstacle::Occupied, _) => format!("{who} has since made another file"),
            (Obstacle::Gone, _) => "the old contents have aged out or were forgotten".into(),
        };
        let hunks = match &texts {
            [Some(then), Some(now)] if !self.is_secret_from(caller, &path) => {
                let diff = Diff::new(then.text(), now.text());
                let shown = diff.render(CONTEXT_LINES, near, &mut { SHOWN }).text;
                shown.split_terminator('\n').flat_map(|line| [line, "\n"]).collect()
            }
            _ => String::new(),
        };
        let change = lineage::id_of(&db, seq)?.unwrap_or_else(|| Actor::Outside.into());
        Ok(Conflict { path, change, reason, hunks })
    }
}

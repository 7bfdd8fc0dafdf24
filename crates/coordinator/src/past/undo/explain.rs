//! Says why an undo cannot be made.

use onepen_protocol::{Code, Refusal, WorkspacePath, history::Conflict, records::OUTSIDE};
use onepen_text::{Budget, Diff, Document, line_at, name_lines};

use super::Scope;
use crate::{
    Coordinator,
    journal::{contents::Blob, lineage::Act},
    past::{
        LATEST,
        revert::{Obstacle, merge_bytes},
        trail::bytes,
    },
    rpc::Caller,
    writer::Plan,
};

/// The later changes among which the one in the way is looked for.
const SUSPECTS: usize = 100;
/// What is shown of the later work in one file.
const SHOWN: Budget = Budget { bytes: 4_000, lines: 30 };
const CONTEXT_LINES: usize = 1;

pub(super) fn refusal(plans: &[Plan], conflicts: &[Conflict]) -> Option<Refusal> {
    let Some(Conflict { path, reason, .. }) = conflicts.first() else {
        return plans.is_empty().then(|| {
            let message = "There is nothing to undo: it is committed, or gone already.";
            Code::NotFound.refuse(message, "`onepen log` lists the changes, to undo one by its id.")
        });
    };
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

impl Coordinator {
    /// `now` is what the path holds once the scope's later changes are taken back.
    pub(super) fn explain(
        &self,
        caller: &Caller,
        scope: &Scope,
        act: &Act,
        (path, now): (WorkspacePath, Option<&Blob>),
        obstacle: Obstacle,
    ) -> Result<Conflict, Refusal> {
        let encoding = self.settings.encoding_of(&path);
        let (old, new) = (self.blob(act.file.old).flatten(), self.blob(act.file.new).flatten());
        let on_disk = self.look(&path).ok().and_then(|target| target.blob().map(Blob::version));
        let mut hops = self.trail(&path, (LATEST, on_disk), SUSPECTS)?;
        hops.drain(
            ..hops
                .iter()
                .rposition(|hop| hop.seq().is_some_and(|seq| seq <= act.seq))
                .map_or(0, |at| at + 1),
        );
        hops.retain(|hop| scope.acts.iter().all(|(own, _)| Some(own.seq) != hop.seq()));
        let merges_with = |version| {
            let sides = bytes(&new).zip(bytes(&old)).zip(self.blob(version).flatten());
            sides.is_some_and(|((new, old), onto)| {
                merge_bytes([new, old, onto.bytes()], encoding).is_ok()
            })
        };
        let culprit = hops.iter().rfind(|hop| merges_with(hop.old) && !merges_with(hop.new));
        let who = match culprit.or(hops.last()).and_then(|hop| hop.act.as_ref()) {
            Some(later) if later.session == OUTSIDE => format!("an outside program ({})", later.id),
            Some(later) => format!("{} ({})", self.name(&later.session), later.id),
            None => "an outside program".into(),
        };

        let texts = [bytes(&new), now.map(Blob::bytes)]
            .map(|bytes| Document::decode(bytes?, encoding).ok());
        let mut near = 0;
        let reason = match (obstacle, &texts[1]) {
            (Obstacle::Lines(ranges), Some(now)) => {
                near = ranges.first().map_or(0, |range| range.start);
                match ranges.iter().all(|range| range.is_empty()) {
                    true => format!(
                        "{who} has since removed lines at line {}",
                        line_at(now.text(), near)
                    ),
                    false => {
                        let lines = name_lines(now.text(), &ranges.into_iter().collect());
                        format!("{who} has since changed {lines}")
                    }
                }
            }
            (Obstacle::Lines(_) | Obstacle::Changed, _) => {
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
        Ok(Conflict { path, change: act.id.clone(), reason, hunks })
    }
}

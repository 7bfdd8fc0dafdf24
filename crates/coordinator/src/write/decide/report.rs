//! Tells a session who changed a file and how, and shows it the lines that a refusal is about.

use onepen_protocol::{
    Code, Ranges, Refusal, Version,
    change::Shown,
    read::{Basis, Receipt},
};
use onepen_syntax::Rejection;
use onepen_text::{Budget, Diff, Excerpt, excerpt, name_lines};

use super::{
    case::Refused,
    knowledge::{Base, Knowledge},
};
use onepen_journal::history::NAMES;

/// Lines around a change or a match: enough to tell the place.
const CONTEXT: usize = 2;
/// What a heading and its closing line take beside the path.
const FRAME: Budget = Budget { bytes: 160 + NAMES * 70, lines: 3 };

pub(super) const READ_AGAIN: &str = "Read the file again, then redo the change on what it returns.";
const FIT_THEIRS: &str = "Their change is below. Make yours fit it. If yours is right as it is, read the file again and redo it.";

impl Knowledge<'_> {
    /// The subject of a sentence on what has happened since a receipt.
    pub(super) fn who(&self, since: &Receipt) -> Result<String, Refusal> {
        let authors = self.authors(since)?;
        let mut names = authors.names;
        names.extend((authors.more > 0).then(|| format!("{} more", authors.more)));
        names.extend(authors.outside.then(|| {
            if names.is_empty() { "An outside program" } else { "an outside program" }.to_owned()
        }));
        Ok(match names.split_last() {
            None => "Another call or command of yours".into(),
            Some((only, [])) => only.clone(),
            Some((last, others)) => format!("{} and {last}", others.join(", ")),
        })
    }

    /// Shows `diff`, which leads to the text of `version`, as others' work since a receipt.
    pub(super) fn show_diff(
        &self,
        since: &Receipt,
        diff: &Diff,
        version: Version,
        near: usize,
        room: &mut Budget,
    ) -> Result<Option<Shown>, Refusal> {
        if diff.hunks().is_empty() || !self.make_room(room) {
            return Ok(None);
        }
        let (path, who) = (self.case.path, self.who(since)?);
        if self.case.past.is_secret() {
            let text = format!(
                "{who} changed {path} since you read it. Git ignores the file, so only a read shows how."
            );
            return Ok(Some(Shown { path: path.clone(), text, receipt: None }));
        }
        Ok(Some(self.frame(
            &format!("{who} changed {path} since you read it:"),
            diff.render(CONTEXT, near, room),
            version,
        )))
    }

    /// Shows lines of the file as it is now.
    pub(super) fn show_lines(
        &self,
        heading: &str,
        ranges: &Ranges,
        room: &mut Budget,
    ) -> Option<Shown> {
        let allowed =
            !self.case.past.is_secret() || self.current.view.covers(&(0..self.text.len()));
        if ranges.is_empty() || !allowed || !self.make_room(room) {
            return None;
        }
        let lines = excerpt(self.text, ranges, CONTEXT, room);
        Some(self.frame(&format!("{heading} {}:", self.case.path), lines, self.now.version()))
    }

    fn make_room(&self, room: &mut Budget) -> bool {
        let bytes = room.bytes.checked_sub(FRAME.bytes + self.case.path.to_string().len());
        bytes
            .zip(room.lines.checked_sub(FRAME.lines))
            .map(|(bytes, lines)| *room = Budget { bytes, lines })
            .is_some()
    }

    fn frame(&self, heading: &str, lines: Excerpt, version: Version) -> Shown {
        let rest = if lines.whole { "" } else { "(There is more: read the file for the rest.)" };
        let text = [heading, &lines.text, rest]
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join("\n");
        let receipt = (!lines.shown.is_empty())
            .then(|| self.case.receipt(version, lines.shown, Basis::Shown));
        Shown { path: self.case.path.clone(), text, receipt }
    }

    pub(super) fn refuse(
        &self,
        refusal: Refusal,
        shown: impl IntoIterator<Item = Option<Shown>>,
    ) -> Refused {
        let shown: Vec<_> = shown.into_iter().flatten().collect();
        if shown.iter().any(|shown| shown.receipt.is_some()) {
            self.case.past.keep(self.now);
        }
        Refused { refusal, shown }
    }

    /// `VERSION_CONFLICT` over the lines `at` of the file now, or over all that has changed.
    pub(super) fn conflict(
        &self,
        base: &Base,
        at: Option<Ranges>,
        hint: &str,
        room: &mut Budget,
    ) -> Result<Refused, Refusal> {
        let (path, diff) = (self.case.path, base.diff());
        if self.is_foreign(base)? {
            let message = format!(
                "An outside program replaced {path} since you read it: less than half of what you read is left."
            );
            return Ok(Code::VersionConflict.refuse(message, READ_AGAIN).into());
        }
        let at = at.unwrap_or_else(|| diff.hunks().iter().map(|hunk| hunk.new.clone()).collect());
        let lines = if at.is_empty() || self.case.past.is_secret() {
            String::new()
        } else {
            format!("{} of ", name_lines(self.text, &at))
        };
        let message =
            format!("{} changed {lines}{path} since you read it.", self.who(base.receipt)?);
        let near = at.iter().next().map_or(0, |range| range.start);
        let shown = self.show_diff(base.receipt, diff, self.now.version(), near, room)?;
        let hint = if shown.as_ref().is_some_and(|shown| shown.receipt.is_some()) {
            hint
        } else {
            READ_AGAIN
        };
        Ok(self.refuse(Code::VersionConflict.refuse(message, hint), [shown]))
    }

    /// `VERSION_CONFLICT` for a change that does not merge with what others did since `base`.
    pub(super) fn rejected(
        &self,
        base: &Base,
        rejection: &Rejection,
        hint: &str,
        room: &mut Budget,
    ) -> Result<Refused, Refusal> {
        // The diff shows what is nearest to the first place. The others need some room too.
        let spare = match rejection.lines.iter().nth(1) {
            Some(_) => Budget { bytes: room.bytes / 3, lines: room.lines / 3 },
            None => Budget { bytes: 0, lines: 0 },
        };
        *room = Budget { bytes: room.bytes - spare.bytes, lines: room.lines - spare.lines };
        let mut refused = self.conflict(base, Some(rejection.lines.clone()), hint, room)?;
        *room = Budget { bytes: room.bytes + spare.bytes, lines: room.lines + spare.lines };
        if let Some(fault) = &rejection.fault {
            refused.refusal.message += &format!(" With your change too, it would have {fault}.");
            if rejection.conflicts.is_empty() && refused.refusal.hint == hint {
                refused.refusal.hint = FIT_THEIRS.into();
            }
        }
        Ok(refused)
    }

    /// `VERSION_CONFLICT` where the bytes that the session knew are no longer at hand.
    pub(super) fn base_is_gone(&self, since: &Receipt) -> Result<Refused, Refusal> {
        Ok(Code::VersionConflict
            .refuse(
                format!("{} changed {} since you read it.", self.who(since)?, self.case.path),
                READ_AGAIN,
            )
            .into())
    }
}

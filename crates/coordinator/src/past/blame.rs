//! Who wrote each line of a file.

use onepen_git::Committed;
use onepen_protocol::{
    Code, Refusal,
    history::{Blame, Blamed, Run},
    records::OUTSIDE,
};
use onepen_text::Document;
use onepen_work::Work;

use crate::{Coordinator, journal::lineage, rpc::Caller, target};

impl Coordinator {
    pub(crate) fn blame(&self, caller: &Caller, Blame { path }: Blame) -> Result<Blamed, Refusal> {
        target::check_not_private(&path)?;
        if self.is_secret_from(caller, &path) {
            return Err(Code::PermissionDenied.refuse(
                format!("Git ignores {path}, so no session is shown its history."),
                "Read the file instead.",
            ));
        }
        self.check_not_frozen(&self.key(&path))?;
        self.look_at_own_command(caller)?;
        let mut worked = None;
        self.each_worked_file(
            |other| *other == path,
            |file| {
                worked = Some((file.head, file.text, file.work));
                Ok(())
            },
        )?;
        let (head, text, work) = match worked {
            Some(worked) => worked,
            None => {
                (self.head_files().get(&path), self.look(&path)?.blob().cloned(), Work::default())
            }
        };
        let text = text.ok_or_else(|| {
            let hint = "`onepen log PATH` shows what became of a file.";
            Code::NotFound.refuse(format!("{path} does not exist."), hint)
        })?;
        let document = Document::decode(text.bytes(), self.settings.encoding_of(&path));
        let document = document.map_err(|why| {
            let hint = "`onepen log PATH` shows who changed it.";
            Code::UnsupportedEncoding.refuse(format!("{path} has no lines: {why}."), hint)
        })?;

        let mut parts = work.parts(head.bytes().unwrap_or_default(), text.bytes());
        // Without a committed text to compare with, no line can be shown to be an outside edit.
        if !self.is_in_git() || head == Committed::Unknown || self.is_filtered(&path) {
            parts.retain(|part| part.owner.is_some());
        }
        let lines: Vec<_> = document.text().split_inclusive('\n').collect();
        let (mut runs, mut at) = (Vec::new(), 0);
        let mut push = |end: usize, run: Run| {
            let end = end.min(lines.len());
            if at < end {
                runs.push(Run { line: at + 1, text: lines[at..end].concat(), ..run });
                at = end;
            }
        };
        for part in parts.into_iter().filter(|part| !part.added.is_empty()) {
            push(part.added.start, Run::default());
            let run = match part.owner {
                None => Run { session: Some(OUTSIDE.into()), ..Run::default() },
                Some(owner) => Run {
                    session: Some(self.name(&owner.session)),
                    change: self.journal.read(|db| lineage::id_of(db, owner.seq))?,
                    at: Some(owner.at),
                    uncertain: owner.uncertain,
                    ..Run::default()
                },
            };
            push(part.added.end, run);
        }
        push(lines.len(), Run::default());
        Ok(Blamed { runs })
    }
}

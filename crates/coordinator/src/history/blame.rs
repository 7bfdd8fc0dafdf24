//! Who wrote each line of a file.

use onepen_journal::{Actor, lineage};
use onepen_ownership::Change;
use onepen_protocol::{
    Code, Refusal,
    history::{Blame, Blamed, Run},
};
use onepen_text::Document;

use crate::{caller::Caller, history::History, target, tracker::records::snapshot};

impl History {
    pub(crate) fn blame(&self, caller: &Caller, Blame { path }: Blame) -> Result<Blamed, Refusal> {
        target::check_not_private(&path)?;
        if self.is_secret_from(caller, &path) {
            return Err(Code::PermissionDenied.refuse(
                format!("Git ignores {path}, so no session is shown its history."),
                "Read the file instead.",
            ));
        }
        self.writer.check_not_frozen(&self.shared.key(&path))?;
        self.settling.refresh(&[caller.id().to_owned()], [path.clone()].into())?;
        let _hold = self.shared.locks.take([self.shared.key(&path)]);
        let target = self.settling.look_past_commands(&path)?;
        let text = target.blob().ok_or_else(|| {
            let hint = "`onepen log PATH` shows what became of a file.";
            Code::NotFound.refuse(format!("{path} does not exist."), hint)
        })?;
        let document = Document::decode(text.bytes(), self.shared.settings.encoding_of(&path));
        let document = document.map_err(|why| {
            let hint = "`onepen log PATH` shows who changed it.";
            Code::UnsupportedEncoding.refuse(format!("{path} has no lines: {why}."), hint)
        })?;

        let found = snapshot(&path, text.bytes(), target.found.as_ref().map(|found| found.mode()));
        let now = Change::new(self.shared.last_seq(), self.shared.clock.wall(), Actor::Outside);
        let file = self.tracker.read(|records| {
            let head = records.head.clone();
            records.open(&path, Some(&found), head.as_deref(), &now)
        })?;

        // Who wrote what is no session's is known no better than as `outside`.
        let by_session = |change: &Change| change.actor.is_session().then(|| change.clone());
        let lines = document.text().split_inclusive('\n').zip(file.blame());
        let lines: Vec<_> = lines.map(|(text, change)| (text, change.map(by_session))).collect();
        let (mut runs, mut line) = (Vec::new(), 1);
        for lines in lines.chunk_by(|a, b| a.1 == b.1) {
            let run = match &lines[0].1 {
                None => Run::default(),
                Some(None) => Run { session: Some(Actor::Outside.into()), ..Run::default() },
                Some(Some(change)) => Run {
                    session: Some(self.name(change.actor.id())?),
                    change: self.shared.journal.read(|db| lineage::id_of(db, change.seq))?,
                    at: Some(change.at),
                    uncertain: change.is_uncertain(),
                    ..Run::default()
                },
            };
            runs.push(Run { line, text: lines.iter().map(|(text, _)| *text).collect(), ..run });
            line += lines.len();
        }
        Ok(Blamed { runs })
    }
}

//! Erases all that is stored of a file's contents.

use std::collections::{BTreeSet, HashSet};

use onepen_protocol::{
    Code, Refusal,
    history::{Forget, Forgotten},
};

use onepen_journal::{Survives, contents, lineage::LATEST, retention};

use crate::{caller::Caller, history::History, tracker::let_go};

impl History {
    pub(crate) fn forget(&self, caller: &Caller, request: Forget) -> Result<Forgotten, Refusal> {
        if caller.session.is_some() {
            let hint = "Ask the user to run `onepen forget`.";
            return Err(Code::PermissionDenied.refuse("Only a person may erase history.", hint));
        }
        let names = self.shared.journal.read(|db| retention::aliases(db, &request.path))?;
        let all = Vec::from_iter(names.iter().cloned());
        let (mut versions, mut paths, mut copies) = (HashSet::new(), Vec::new(), BTreeSet::new());
        self.between_scans(&all, |command_runs| {
            if command_runs {
                return Err(Code::FileBusy.refuse(
                    "A session's command is running, which may need those contents put back.",
                    "Try again when it has ended, or has run for 30 seconds.",
                ));
            }
            all.iter().try_for_each(|path| self.writer.check_not_frozen(&self.shared.key(path)))?;
            for path in &all {
                let stored = self.shared.journal.read(|db| retention::versions_of(db, path))?;
                paths.extend((!stored.is_empty()).then(|| path.clone()));
                for version in stored {
                    let mut others =
                        self.shared.journal.read(|db| retention::holders(db, version))?;
                    others.retain(|other| !names.contains(other));
                    versions.extend(others.is_empty().then_some(version));
                    // Any two empty files are copies, and give nothing away.
                    if version != onepen_protocol::Version::of(&[]) {
                        copies.extend(others);
                    }
                }
            }
            let files: Vec<_> = all
                .iter()
                .map(|path| (path.clone(), self.shared.surroundings.is_ignored(path)))
                .collect();
            let (erased, named) = (versions.clone(), all.clone());
            self.shared.journal.write(Survives::PowerCut, move |db| {
                for (path, is_ignored) in &files {
                    let_go(db, path, *is_ignored)?;
                    retention::unquote(db, path)?;
                }
                retention::drop_commands(db, &named)?;
                contents::erase(db, &(&erased - &retention::in_use(db, LATEST)?))
            })?;
            Ok(true)
        })?;
        versions.iter().for_each(|version| self.shared.views.lock().forget(*version));
        self.writer.tidy();
        self.writer.sweep();
        self.shared.journal.rewrite()?;
        Ok(Forgotten { versions: versions.len(), paths, copies: copies.into_iter().collect() })
    }
}

//! Gives uncommitted work to another owner. It changes no file.

use std::collections::BTreeSet;

use onepen_journal::{
    Actor, ChangeKind, Db,
    changes::{self, ChangeHeader, FileRow},
    lineage, sessions,
    work::{self, Adoption, Holds},
};
use onepen_ownership::{Change, Event, TrackedFile};
use onepen_protocol::{
    Code, Refusal, Version, WorkspacePath,
    change::{ChangeResult, Effect, Outcome},
    history::{Adopt, Adopted},
};

use crate::{
    caller::{Caller, check_id},
    history::{
        History,
        choice::{Choice, is_file_within},
    },
    sessions::families,
};

impl History {
    pub(crate) fn adopt(&self, caller: &Caller, request: Adopt) -> Result<Adopted, Refusal> {
        let fingerprint = Version::of(&serde_json::to_vec(&request).expect("plain data"));
        let Adopt { id, session, from, changes, paths } = request;
        check_id("The change's id", &id)?;
        if from.is_some() != changes.is_empty() {
            let message = "Name whose work to adopt, or which changes, but not both.";
            return Err(
                Code::InvalidArgument.refuse(message, "`onepen status` lists each session's work.")
            );
        }
        let (_id, db) = (self.writer.lock_id(caller, &id), self.shared.journal.reader()?);
        if self.writer.first_outcome(caller, &id, fingerprint)?.is_none() {
            families::named(&db, std::slice::from_ref(&session))?;
            let owner = sessions::by_name_or_id(&db, &session)?
                .map_or(Actor::Person, |it| Actor::Session(it.id));
            let from = Vec::from_iter(from);
            self.refresh(caller, &from)?;
            let choice = Choice::new(&db, &from, true)?;
            let seqs = changes
                .iter()
                .map(|word| self.find_change(word, &[]))
                .collect::<Result<Vec<_>, _>>()?;
            let header =
                self.shared.header(caller.actor(), &id, ChangeKind::Adopt, Some(fingerprint));
            self.change_owners(header, None, |path, file, change| {
                let is_named = if from.is_empty() { seqs.contains(&change.seq) } else { choice.takes(change) };
                let became = Change::new(change.seq, change.at, owner.clone());
                if !is_named || !is_file_within(&paths, path, file) || became == *change {
                    return Ok(None);
                }
                if from.is_empty() && file.is_folded(change.seq) {
                    return Err(Code::VersionConflict.refuse(
                        format!("In {path}, that change can no longer be told from its author's later ones."),
                        "Adopt all of the author's work there, with `--from NAME -- PATH`.",
                    ));
                }
                Ok(Some(became))
            })?;
        }
        let seq = changes::find(&db, caller.id(), &id)?.map_or(0, |(seq, _)| seq);
        Ok(Adopted {
            id,
            paths: changes::files(&db, seq)?.into_iter().map(|row| row.path).collect(),
        })
    }

    /// Gives the work that the change `target` moved back to its earlier owners.
    pub(super) fn undo_adoption(
        &self,
        header: ChangeHeader,
        (target, adoptions): (u64, &[Adoption]),
    ) -> Result<(), Refusal> {
        self.change_owners(header, Some(target), |_, file, change| {
            let mut own = adoptions.iter().filter(|it| it.became == *change);
            Ok(own
                .find(|it| file.names().any(|name| name == it.path.as_str()))
                .map(|it| it.was.clone()))
        })
    }

    /// Makes each uncommitted change what `adopts` says, as one change that `undoes` another.
    fn change_owners(
        &self,
        header: ChangeHeader,
        undoes: Option<u64>,
        adopts: impl Fn(&WorkspacePath, &TrackedFile, &Change) -> Result<Option<Change>, Refusal>,
    ) -> Result<(), Refusal> {
        let paths = self.shared.journal.read(|db| work::paths(db, Holds::PersonsWork))?;
        self.tracker.amend(&paths, |records| {
            let mut adoptions = Vec::new();
            for path in &paths {
                let Some(mut file) = records.get(path)? else { continue };
                let earlier = adoptions.len();
                for was in file.changes().into_iter().chain(file.unreadable()) {
                    let became = adopts(path, &file, was)?;
                    adoptions.extend(became.map(|became| Adoption {
                        path: path.clone(),
                        was: was.clone(),
                        became,
                    }));
                }
                for Adoption { was, became, .. } in &adoptions[earlier..] {
                    file.apply(Event::Adopted { was, became });
                }
                if adoptions.len() > earlier {
                    records.put(path, file);
                }
            }
            if adoptions.is_empty() {
                let message = "There is no such uncommitted work to give to another.";
                return Err(
                    Code::NotFound.refuse(message, "`onepen status` lists each session's work.")
                );
            }
            tracing::info!(seq = header.seq, changes = adoptions.len(), "work has a new owner");
            Ok(((), Some(Box::new(move |db: &Db| record(db, &header, undoes, &adoptions)) as _)))
        })
    }
}

fn record(
    db: &Db,
    header: &ChangeHeader,
    undoes: Option<u64>,
    adoptions: &[Adoption],
) -> onepen_journal::Result<()> {
    adoptions.iter().try_for_each(|adoption| work::note_adoption(db, header.seq, adoption))?;
    let paths: BTreeSet<_> = adoptions.iter().map(|adoption| &adoption.path).collect();
    if let Some(target) = undoes {
        paths.iter().try_for_each(|path| lineage::note_undo(db, header.seq, target, path))?;
    }
    let row = |path: &WorkspacePath| FileRow {
        effect: Some(Effect::Unchanged),
        ..FileRow::named(path.clone())
    };
    let result = ChangeResult::bare(header.id.clone(), Outcome::Applied, None);
    changes::record(db, header, &Vec::from_iter(paths.into_iter().map(row)), Some(&result))
}

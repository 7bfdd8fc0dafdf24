//! Tells the person when a session's tool call drops their work, or its undo drops anybody else's.

use std::collections::BTreeSet;

use onepen_journal::{ChangeKind, Db, Result, changes::ChangeHeader, lineage, sessions};
use onepen_ownership::{Actor, Change, Fate, Found, Lines, Snapshot, TrackedFile};
use onepen_protocol::{
    WorkspacePath,
    alert::{Alert, AlertKind},
};

/// The files that an alert names.
const FILES: usize = 5;

/// What one change has taken away, and not only changed.
pub(super) struct Drops<'a> {
    header: &'a ChangeHeader,
    owners: BTreeSet<String>,
    paths: Vec<WorkspacePath>,
}

impl<'a> Drops<'a> {
    pub(super) fn by(header: &'a ChangeHeader) -> Self {
        Self { header, owners: BTreeSet::new(), paths: Vec::new() }
    }

    /// The change turns `file` into `to`.
    pub(super) fn note(
        &mut self,
        db: &Db,
        file: &mut TrackedFile,
        path: &WorkspacePath,
        to: Option<&Snapshot>,
    ) -> Result<()> {
        let ChangeHeader { seq, at, actor, kind, .. } = self.header;
        let is_undo = *kind == ChangeKind::Undo;
        let is_at_stake =
            |work: &Change| work.actor != *actor && (is_undo || !work.actor.is_session());
        let lines = |it: Option<&Snapshot>| it.map_or(0, |it| Lines::new(&it.bytes).count());
        if !actor.is_session()
            || !file.work().into_iter().any(is_at_stake)
            || (!is_undo
                && *kind != ChangeKind::Write
                && lines(to) >= lines(file.current().as_ref()))
        {
            return Ok(());
        }
        let (change, undoes) = (Change::new(*seq, *at, actor.clone()), lineage::targets(db, *seq)?);
        let found = Found { undoes: &undoes, ..Found::unguarded(&change, to) };
        let own = family_name(db, actor)?;
        for loss in file.losses_from(found) {
            let owner = family_name(db, &loss.change.actor)?;
            if loss.fate == Fate::Dropped && is_at_stake(&loss.change) && owner != own {
                self.owners.insert(format!("{owner}'s"));
                self.paths.extend((self.paths.last() != Some(path)).then(|| path.clone()));
            }
        }
        Ok(())
    }

    pub(super) fn alert(self, db: &Db) -> Result<Option<Alert>> {
        let Self { header, owners, mut paths } = self;
        if paths.is_empty() {
            return Ok(None);
        }
        let more = paths.split_off(paths.len().min(FILES)).len();
        let names = paths.iter().map(ToString::to_string);
        let files = Vec::from_iter(names.chain((more > 0).then(|| format!("and {more} more"))));
        let (name, kind) = (sessions::name_of(db, header.actor.id())?, header.kind);
        let (owners, files) = (Vec::from_iter(owners).join(" and "), files.join(", "));
        Ok(Some(Alert {
            id: 0,
            at: header.at,
            kind: AlertKind::Dropped,
            text: format!("{name}'s {kind} dropped {owners} uncommitted work in {files}."),
            change: Some(header.id.clone()),
            session: Some(name),
            paths,
        }))
    }
}

fn family_name(db: &Db, actor: &Actor) -> Result<String> {
    Ok(sessions::top_of(db, actor.id())?.map_or("the user".into(), |top| top.name))
}

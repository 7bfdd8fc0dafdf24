//! Remembers the work that a person's `git stash` takes away, and gives it back with the lines.

use std::collections::BTreeSet;

use onepen_protocol::{Refusal, Version, WallMs, WorkspacePath};
use onepen_work::Work;

use super::ledger::bytes;
use crate::{
    Coordinator,
    journal::{self, Db, Survives, changes::json, contents::Blob, execute, from_word, rows},
};

/// How long dropped work is remembered.
const KEPT_MS: WallMs = 7 * 24 * 60 * 60 * 1_000;
/// How many versions of one file are remembered.
const VERSIONS: usize = 4;

pub(super) fn clear(db: &Db, path: &WorkspacePath) -> journal::Result<()> {
    execute(db, "DELETE FROM shelved WHERE path = ?", [path.as_str()])
}

impl Coordinator {
    pub(super) fn shelved_paths(&self) -> Result<BTreeSet<WorkspacePath>, Refusal> {
        let (sql, since) = ("SELECT path FROM shelved WHERE at > ?", self.clock.wall() - KEPT_MS);
        let paths = self.journal.read(|db| rows(db, sql, [since], |row| from_word(row.get(0)?)))?;
        Ok(paths.into_iter().collect())
    }

    /// Remembers the work in `old`, if `new` lacks some of it.
    pub(super) fn shelve(
        &self,
        path: &WorkspacePath,
        work: &Work,
        old: Option<&Blob>,
        new: Option<&[u8]>,
    ) -> Result<(), Refusal> {
        if !work.is_dropped_in(old.map(Blob::bytes), new) {
            return Ok(());
        }
        let (path, work, now) = (path.clone(), work.clone(), self.clock.wall());
        let version = old.map(|old| old.version().0);
        Ok(self.journal.write(Survives::Kill, move |db| {
            let values = (path.as_str(), version, serde_json::to_string(&work)?, now);
            execute(db, "INSERT INTO shelved VALUES (?, ?, ?, ?)", values)?;
            let sql = "DELETE FROM shelved WHERE at <= ? OR rowid IN (
                           SELECT rowid FROM shelved WHERE path = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)";
            execute(db, sql, (now - KEPT_MS, path.as_str(), VERSIONS))
        })?)
    }

    /// The remembered work that comes back as `old` becomes `new`, if any does.
    pub(super) fn unshelve(
        &self,
        path: &WorkspacePath,
        old: Option<&[u8]>,
        new: Option<&[u8]>,
    ) -> Result<Option<Work>, Refusal> {
        let sql = "SELECT version, work FROM shelved WHERE path = ? AND at > ? ORDER BY rowid";
        let shelved = self.journal.read(|db| {
            rows(db, sql, (path.as_str(), self.clock.wall() - KEPT_MS), |row| {
                Ok((row.get::<_, Option<_>>(0)?.map(Version), json::<Work>(row.get(1)?)?))
            })
        })?;
        let mut returned = Work::default();
        for (version, work) in shelved {
            if let Some((text, work)) = self.text(version).zip(work) {
                returned.overlay(work.returned(bytes(&text), old, new));
            }
        }
        Ok(Some(returned).filter(|returned| !returned.is_empty()))
    }
}

//! Files that git ignores, such as `.env`. They hold nobody's work, but may be the only copy.

use onepen_journal::contents;
use onepen_ownership::{Lines, likeness};
use onepen_protocol::{Refusal, Version, WorkspacePath};

use crate::{
    shell::{Shell, decision::Decision, text::Naming},
    tracker::ignored::is_copy,
};

/// Words in the names of files that people write themselves and keep out of git.
const SETTINGS: [&str; 10] =
    ["env", "local", "secret", "credential", "config", "settings", "key", "pem", "token", "rc"];
/// The new files of one command that are compared with the ignored ones that it names.
const COPIES: usize = 20;

/// Whether a file that looks like somebody's settings is gone, or has lost most of its lines.
pub(super) fn are_settings_lost(path: &WorkspacePath, before: &[u8], after: Option<&[u8]>) -> bool {
    let name = path.file_name().to_lowercase();
    let mut words = name.split(|it: char| !it.is_alphanumeric());
    let is_replaced = |after: &[u8]| {
        let (old, new) = (Lines::new(before), Lines::new(after));
        let new: Vec<_> = (0..new.count()).map(|at| new.get(at..at + 1)).collect();
        let lost = (0..old.count()).filter(|at| !new.contains(&old.get(*at..at + 1))).count();
        2 * lost > old.count() && (lost > 1 || likeness(before, after) <= 0.5)
    };
    words.any(|word| SETTINGS.iter().any(|it| word.trim_end_matches('s').ends_with(it)))
        && after.is_none_or(is_replaced)
}

impl Shell {
    /// The versions that a command has made from an ignored file, or from a copy of one, under names
    /// that are not ignored.
    pub(super) fn copies_of_secrets(
        &self,
        decisions: &[Decision],
    ) -> Result<Vec<Version>, Refusal> {
        let Some(first) = decisions.first() else { return Ok(Vec::new()) };
        let (writers, db) = (first.change.file.author.writers(), self.shared.journal.reader()?);
        let mut named = self.tracker.kept_ignored();
        named.retain(|path| writers.iter().any(|writer| writer.names(path) == Naming::File));
        let named: Vec<_> = named.iter().filter_map(|path| self.last_version(path)).collect();
        let mut made = Vec::new();
        for change in decisions.iter().map(|decision| &decision.change) {
            let sources = match change.from().before.state {
                // It is marked when it is read, unless it holds what all may see.
                _ if self.tracker.is_kept(&change.file.sighting.path) => continue,
                None => named.clone(),
                Some(old) if contents::is_secret(&db, old.version)? => vec![old.version],
                Some(_) => continue,
            };
            made.extend(
                change
                    .file
                    .sighting
                    .after
                    .filter(|_| !sources.is_empty())
                    .map(|it| (sources, it.version)),
            );
        }
        let is_from_one = |(sources, made): &&(Vec<Version>, Version)| {
            let mut sources = sources.iter().filter_map(|it| self.shared.contents(*it));
            let made = self.shared.contents(*made);
            made.is_some_and(|made| sources.any(|it| is_copy(it.bytes(), made.bytes())))
        };
        Ok(made.iter().take(COPIES).filter(is_from_one).map(|(_, made)| *made).collect())
    }
}

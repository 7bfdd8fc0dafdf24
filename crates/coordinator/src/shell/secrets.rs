//! Files that git ignores, such as `.env`. They hold nobody's work, but may be the only copy.

use onepen_ownership::{Lines, likeness};
use onepen_protocol::{Version, WorkspacePath};

use crate::shell::{Shell, decision::Decision, text::Naming};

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
    /// The versions that a command has made from an ignored file, under names that are not ignored.
    pub(super) fn copies_of_secrets(&self, decisions: &[Decision]) -> Vec<Version> {
        let Some(first) = decisions.first() else { return Vec::new() };
        let writers = first.change.file.author.writers();
        let mut named = self.tracker.kept_ignored();
        named.retain(|path| writers.iter().any(|writer| writer.names(path) == Naming::File));
        let secrets =
            named.iter().filter_map(|path| self.shared.contents(self.last_version(path)?));
        let secrets: Vec<_> = secrets.collect();
        let made = decisions.iter().map(|decision| &decision.change.file.sighting);
        let made = made.filter(|it| !secrets.is_empty() && it.before.state.is_none()).take(COPIES);
        let copies = made.filter_map(|it| self.shared.contents(it.after?.version));
        let is_copy = |copy: &[u8]| secrets.iter().any(|it| likeness(it.bytes(), copy) >= 0.5);
        copies.filter(|copy| is_copy(copy.bytes())).map(|copy| copy.version()).collect()
    }
}

//! Who made a change, as far as the evidence goes. Nothing here looks at a file or a clock.
//!
//! The tree is read whenever a command or a run of git starts or ends. So whatever runs when a
//! change is found also ran when it was made.

use std::sync::Arc;

use onepen_protocol::{WallMs, WorkspacePath, command::Sort};
use serde::{Deserialize, Serialize};

use crate::shell::text::{GitUse, Naming, Text};

/// The clock that stamps files can lag by this much.
const CLOCK_LAG_MS: WallMs = 50;
/// Git empties the files this soon after it has made a stash of them.
const STASH_MS: WallMs = 1_000;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Key {
    pub session: String,
    pub id: String,
}

/// What is known of a command from its start.
#[derive(Debug, Default)]
pub(super) struct Profile {
    pub key: Key,
    /// The id of the session at the top of its line of subagents.
    pub family: String,
    pub sort: Sort,
    pub text: Text,
    /// Changes with a higher `seq` came while it ran.
    pub seq: u64,
    /// Its head start, on the clock that stamps files.
    pub began: WallMs,
    pub head_start_ends: WallMs,
}

/// A command, as the writer of one file.
#[derive(Clone, Debug)]
pub(super) struct Writer {
    pub command: Arc<Profile>,
    /// It wrote through git.
    pub git: Option<GitUse>,
}

impl Writer {
    pub(super) fn key(&self) -> &Key {
        &self.command.key
    }

    pub(super) fn runs_git(&self) -> bool {
        self.git.is_some() || self.command.text.runs_git
    }

    pub(super) fn names(&self, path: &WorkspacePath) -> Naming {
        self.command.text.names(path)
    }
}

#[derive(Clone, Debug)]
pub(super) enum Author {
    /// The person, or a program that no session runs.
    Outside,
    Certain(Writer),
    /// One of these, the likeliest first, or else the person. `is_likely` says that something
    /// points to the first, and nothing to another session.
    Uncertain {
        candidates: Vec<Writer>,
        is_likely: bool,
    },
}

impl Author {
    pub(super) fn writers(&self) -> &[Writer] {
        match self {
            Self::Outside => &[],
            Self::Certain(writer) => std::slice::from_ref(writer),
            Self::Uncertain { candidates, .. } => candidates,
        }
    }

    pub(super) fn is_uncertain(&self) -> bool {
        matches!(self, Self::Uncertain { .. })
    }

    /// The writer, if it is known or likely.
    pub(super) fn presumed(&self) -> Option<&Writer> {
        match self {
            Self::Uncertain { is_likely: false, .. } => None,
            _ => self.writers().first(),
        }
    }

    pub(super) fn involves(&self, key: &Key) -> bool {
        self.writers().iter().any(|writer| writer.key() == key)
    }

    /// Changes that agree in this are recorded as one.
    pub(super) fn identity(&self) -> (bool, Vec<Key>) {
        (self.is_uncertain(), self.writers().iter().map(|writer| writer.key().clone()).collect())
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.is_uncertain() == other.is_uncertain()
            && self.writers().iter().map(Writer::key).eq(other.writers().iter().map(Writer::key))
    }

    /// Takes in that a command has ended within its head start. If no other session's ran, that
    /// leaves the person too little time.
    pub(super) fn note_brief(&mut self, key: &Key) {
        if let Some(writer) = self.writers().iter().find(|writer| writer.key() == key)
            && is_one_family(self.writers())
        {
            *self = Self::Certain(writer.clone());
        }
    }

    /// Takes in that a command had not begun to run.
    pub(super) fn rule_out(&mut self, key: &Key) {
        let others = self.writers().iter().filter(|writer| writer.key() != key).cloned();
        if self.involves(key) {
            *self = uncertain(others.collect(), |_| false);
        }
    }
}

/// What is known of one file's change.
pub(super) struct Evidence<'a> {
    pub path: &'a WorkspacePath,
    /// When it was made, going by the file, and when it was found.
    pub changed: WallMs,
    pub found: WallMs,
    pub is_made_or_deleted: bool,
    /// When git last made a stash.
    pub stashed: Option<WallMs>,
    /// The commands from whose processes the kernel has reported a write to it.
    pub announced: &'a [Writer],
    /// Something else has written it as well.
    pub has_stray_write: bool,
    /// Whether git, with what it holds, could have given just this version.
    pub git_accounts_for_it: &'a dyn Fn() -> bool,
}

/// `untraced` are the running commands that can write unseen, oldest first, each with the run of
/// git that it is in.
pub(super) fn attribute(evidence: &Evidence, untraced: &[Writer]) -> Author {
    let Evidence { path, announced, .. } = *evidence;
    if let Some(last) = announced.last() {
        if !evidence.has_stray_write && is_one_family(announced) {
            return Author::Certain(last.clone());
        }
        let others = untraced.iter().filter(|_| evidence.has_stray_write);
        let all = others.chain(announced).rev().cloned().collect();
        return uncertain(all, |_| false);
    }

    if follows_stash(evidence.changed, evidence.stashed)
        && !untraced.iter().any(|writer| writer.runs_git() || writer.command.sort == Sort::Agent)
        && !untraced.is_empty()
        && (evidence.git_accounts_for_it)()
    {
        return Author::Outside;
    }

    let (mut candidates, mut proven, mut pointed_to) = (Vec::new(), Vec::new(), Vec::new());
    for Writer { command, git: run } in untraced.iter().rev() {
        let git = run.or(command.text.git).filter(|_| (evidence.git_accounts_for_it)());
        let is_meant = match command.text.names(path) {
            Naming::File => true,
            Naming::Folder => evidence.is_made_or_deleted,
            Naming::No => false,
        };
        // A copy may keep its original's time.
        let is_too_early = evidence.changed < command.began - CLOCK_LAG_MS;
        let made = if is_too_early { evidence.found } else { evidence.changed };
        let writer = Writer { command: command.clone(), git };
        if git.is_some() || is_meant {
            pointed_to.push(command.key.clone());
            if (git.is_some() && run.is_some()) || made <= command.head_start_ends {
                proven.push(writer.clone());
            }
        }
        candidates.push(writer);
    }
    match proven.first() {
        Some(writer) if is_one_family(&proven) => Author::Certain(writer.clone()),
        _ => uncertain(candidates, |writer| pointed_to.contains(writer.key())),
    }
}

/// Whether a change came so soon after the last stash that it may be a part of that.
pub(super) fn follows_stash(changed: WallMs, stashed: Option<WallMs>) -> bool {
    stashed.is_some_and(|stashed| (0..STASH_MS).contains(&(changed - stashed)))
}

/// Which of the commands inside a traced host a process belongs to that does not say so itself.
pub(super) fn narrow(mut inside: Vec<Writer>, path: &WorkspacePath) -> Vec<Writer> {
    let is_meant = |writer: &Writer| {
        writer.names(path) == Naming::File || (writer.git.is_some() && writer.command.text.runs_git)
    };
    if inside.iter().any(is_meant) {
        inside.retain(is_meant);
    }
    inside
}

fn uncertain(mut candidates: Vec<Writer>, is_pointed_to: impl Fn(&Writer) -> bool) -> Author {
    if candidates.is_empty() {
        return Author::Outside;
    }
    candidates.sort_by_key(|writer| !is_pointed_to(writer));
    let pointed_to = &candidates[..candidates.partition_point(is_pointed_to)];
    let is_likely = !pointed_to.is_empty() && is_one_family(pointed_to);
    Author::Uncertain { candidates, is_likely }
}

fn is_one_family(writers: &[Writer]) -> bool {
    writers.windows(2).all(|pair| pair[0].command.family == pair[1].command.family)
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// A command of this session that began at the time 1,000, as change 10 was the newest.
    pub(crate) fn writer(session: &str, text: &str, git: Option<GitUse>) -> Writer {
        let command = Profile {
            key: Key { session: session.into(), id: text.into() },
            family: session.into(),
            text: Text::new(text, "/", None),
            sort: Sort::Shell,
            seq: 10,
            began: 1_000,
            head_start_ends: 1_500,
        };
        Writer { command: Arc::new(command), git }
    }

    fn verdict(author: &Author) -> String {
        let names = Vec::from_iter(author.writers().iter().map(|it| &*it.key().session)).join(" ");
        match author {
            Author::Outside => "outside".into(),
            Author::Certain(_) => names,
            Author::Uncertain { is_likely: true, .. } => format!("likely {names}"),
            Author::Uncertain { .. } => format!("maybe {names}"),
        }
    }

    fn author(
        changed: WallMs,
        traced: (&[Writer], bool),
        git: bool,
        untraced: &[Writer],
    ) -> Author {
        let evidence = Evidence {
            path: &WorkspacePath::parse("src/a.py").unwrap(),
            changed,
            found: 5_000,
            is_made_or_deleted: false,
            stashed: None,
            announced: traced.0,
            has_stray_write: traced.1,
            git_accounts_for_it: &|| git,
        };
        attribute(&evidence, untraced)
    }

    #[test]
    fn without_tracing_only_a_name_in_the_head_start_or_a_run_of_git_is_proof() {
        let (tests, sed) = (writer("bob", "pytest src", None), writer("ann", "sed src/a.py", None));
        let (cat, git) = (writer("cat", "cat src/a.py", None), Some(GitUse::Discard));
        let (in_git, wipe) = (writer("dan", "make", git), writer("dan", "git checkout .", None));
        for (changed, git_accounts, running, expected) in [
            (1_200, false, vec![], "outside"),
            (1_200, false, vec![&tests], "maybe bob"),
            (1_200, false, vec![&sed, &tests], "ann"),
            (1_600, false, vec![&sed, &tests], "likely ann bob"),
            (7, false, vec![&sed], "likely ann"),
            (1_200, false, vec![&sed, &cat], "maybe cat ann"),
            (4_000, true, vec![&in_git, &sed], "dan"),
            (4_000, false, vec![&in_git, &tests], "maybe bob dan"),
            (1_200, true, vec![&wipe, &tests], "dan"),
            (4_000, true, vec![&wipe, &tests], "likely dan bob"),
        ] {
            let running = Vec::from_iter(running.into_iter().cloned());
            assert_eq!(verdict(&author(changed, (&[], false), git_accounts, &running)), expected);
        }
    }

    #[test]
    fn the_kernels_report_is_proof_unless_another_wrote_too() {
        let both = [writer("ann", "make", None), writer("bob", "make", None)];
        let naming = [writer("cat", "cat src/a.py", None)];
        assert_eq!(verdict(&author(1_200, (&both[..1], false), false, &naming)), "ann");
        assert_eq!(verdict(&author(1_200, (&both[..1], true), false, &naming)), "maybe ann cat");
        assert_eq!(verdict(&author(1_200, (&both, false), false, &[])), "maybe bob ann");
    }

    #[test]
    fn a_brief_command_is_the_author_only_if_it_ran_alone() {
        let both = [writer("ann", "make", None), writer("bob", "make", None)];
        for (running, expected) in [(&both[..1], "ann"), (&both, "maybe bob ann")] {
            let mut author = author(1_200, (&[], false), false, running);
            author.note_brief(both[0].key());
            assert_eq!(verdict(&author), expected);
        }
    }
}

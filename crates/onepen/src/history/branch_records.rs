//! What `commit --branch` has given to each branch.
//!
//! A record is a git tree under `refs/onepen/`, so it moves in one transaction with its branch,
//! keeps the trees that it names from being collected, and shows in no log.

use std::collections::BTreeSet;

use anyhow::Context;
use onepen_git::Entry;
use onepen_protocol::{
    Version, WallMs, WorkspacePath,
    history::{SessionWork, WorkedOn},
};
use onepen_workspace::Workspace;
use serde::{Deserialize, Serialize};

use super::git::Checkout;

const REFS: &str = "refs/onepen/branches/";
const FILE: &str = "record.json";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    /// The branch's short name.
    pub branch: String,
    /// The names of the sessions whose work it has.
    pub sessions: BTreeSet<String>,
    /// The branch that it is stacked on.
    pub stacked_on: Option<String>,
    /// The full name or the id of what else it was made from, unless that is `HEAD`.
    pub onto: Option<String>,
    /// The commit that it has started from, or has last caught up with.
    pub base: String,
    pub given: Round,
    /// What it had been given by each earlier commit, oldest first.
    pub earlier: Vec<Round>,
    /// A later branch has a higher one.
    pub number: u64,
    /// When the newest of the sessions' work was done, if the branch was given all of it.
    pub until: Option<WallMs>,
    /// The record as git has it.
    #[serde(skip)]
    pub object: String,
    /// The branch's commit now. `None` if it was deleted.
    #[serde(skip)]
    pub tip: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Round {
    /// Two trees. From one to the other is all that the branch was given, as the shared tree has it.
    pub without: String,
    pub with: String,
    /// The commit of the branch's that has it.
    pub commit: String,
}

impl Record {
    /// Newest first.
    pub(super) fn rounds(&self) -> impl Iterator<Item = &Round> {
        [&self.given].into_iter().chain(self.earlier.iter().rev())
    }

    /// Whether the branch that it was stacked on has been merged, or deleted.
    pub(super) fn is_stranded(&self, records: &[Self]) -> bool {
        let exists =
            |name: &String| records.iter().any(|it| it.branch == *name && it.tip.is_some());
        self.stacked_on.as_ref().is_some_and(|name| !exists(name))
    }

    pub(super) fn reference(&self) -> String {
        format!("{REFS}{}", Version::of(self.branch.as_bytes()))
    }

    pub(super) fn newest(&self, working: &[SessionWork]) -> Option<WallMs> {
        working.iter().filter(|it| self.sessions.contains(&it.session)).map(|it| it.at).max()
    }

    /// Returns the object for [`reference`](Self::reference) to name.
    pub(super) fn store(&self, checkout: &mut Checkout) -> anyhow::Result<String> {
        let json = checkout.trees.store(&[serde_json::to_vec(self)?])?.remove(0);
        let mut entries = vec![(FILE.to_owned(), Some(Entry { mode: Entry::FILE, object: json }))];
        for tree in self.rounds().flat_map(|round| [&round.without, &round.with]) {
            entries.push((tree.clone(), Some(Entry { mode: Entry::FOLDER, object: tree.clone() })));
        }
        let empty = checkout.trees.root_of(None)?;
        Ok(checkout.trees.with_entries(&empty, &entries)?)
    }
}

/// Oldest first.
pub(super) fn all(checkout: &mut Checkout) -> anyhow::Result<Vec<Record>> {
    let mut records = Vec::new();
    let listing = checkout.git.ask(&["for-each-ref", "--format=%(objectname) %(refname)", REFS])?;
    for (tree, name) in listing.lines().filter_map(|line| line.split_once(' ')) {
        let json = checkout.trees.objects.stored(tree, &WorkspacePath::parse(FILE)?)?;
        let record: Record = serde_json::from_slice(json.bytes().unwrap_or_default())
            .with_context(|| format!("{name} is damaged; `git update-ref -d` removes it"))?;
        let tip = checkout.git.resolve(&format!("refs/heads/{}", record.branch))?;
        records.push(Record { tip, object: tree.to_owned(), ..record });
    }
    records.sort_by_key(|record| record.number);
    Ok(records)
}

/// A branch that has some of the sessions' uncommitted work.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OnBranch {
    pub branch: String,
    pub sessions: BTreeSet<String>,
    pub stacked_on: Option<String>,
    /// The sessions have done more since, or the branch was given only some of their files.
    pub lacks_some: bool,
}

pub fn work_on_branches(
    workspace: &Workspace,
    working: &[SessionWork],
) -> anyhow::Result<Vec<OnBranch>> {
    if working.is_empty() || workspace.git_dir().is_none() {
        return Ok(Vec::new());
    }
    let (mut checkout, mut found) = (Checkout::of(workspace)?, Vec::new());
    let records = all(&mut checkout)?;
    for record in records.iter().filter(|record| record.tip.is_some()) {
        let given = checkout.trees.differences(&record.given.without, &record.given.with)?;
        let given: BTreeSet<_> = given.iter().map(|file| file.path.as_str()).collect();
        let mut own = working.iter().filter(|work| record.sessions.contains(&work.session));
        let is_given = |file: &WorkedOn| given.contains(file.path.as_str());
        if own.any(|work| work.more > 0 || work.files.iter().any(is_given)) {
            let is_stranded = record.is_stranded(&records);
            let lacks_some = is_stranded || record.until != record.newest(working);
            let Record { branch, sessions, stacked_on, .. } = record.clone();
            let stacked_on = stacked_on.filter(|_| !is_stranded);
            found.push(OnBranch { branch, sessions, stacked_on, lacks_some });
        }
    }
    Ok(found)
}

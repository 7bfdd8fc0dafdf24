//! One step of the shared branch and its files from one commit to another: a sync, or its undo.
//!
//! A step is written down before it is taken, so that the next one ends what a crash has cut short,
//! and it stays written down as the one that can be undone.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::Context;
use onepen_client::{Link, new_id};
use onepen_git::{HeadMove, missing_is_fine};
use onepen_protocol::branches::{MergeIn, MergedIn};
use serde::{Deserialize, Serialize};

use super::files::{self, Late};
use crate::history::{git::Checkout, merge_in};

/// In the git folder.
const BEGUN: &str = "onepen-sync-begun.json";
const LAST: &str = "onepen-sync.json";
/// As for any change, a shorter word names none.
const ID_START_BYTES: usize = 4;

#[derive(Serialize, Deserialize)]
pub(super) struct Step {
    pub id: String,
    pub head_move: HeadMove,
    /// The files get what changed from the first tree to the second.
    trees: [String; 2],
    keep: bool,
    /// The records of branches that it ends or brings back: each one's object before and after.
    pub records: BTreeMap<String, [Option<String>; 2]>,
    late: Vec<Late>,
}

impl Step {
    /// `base` is the tree of `old`, with the work that `new` holds.
    pub(super) fn new(
        branch: &str,
        old: Option<String>,
        new: String,
        base: String,
        keep: bool,
    ) -> Self {
        let (id, trees) = (new_id(), [base, new.clone()]);
        let reason = format!("onepen sync: {id}");
        let head_move = HeadMove { branch: Some(branch.to_owned()), old, new, reason };
        Self { id, head_move, trees, keep, records: BTreeMap::new(), late: Vec::new() }
    }

    /// `None` if the branch had no commit before.
    pub(super) fn reversed(self) -> Option<Self> {
        let Self { head_move, trees: [from, to], keep, mut records, .. } = self;
        records.values_mut().for_each(|objects| objects.reverse());
        let (id, HeadMove { branch, old, new, .. }) = (new_id(), head_move);
        let reason = format!("onepen undo: {id}");
        let head_move = HeadMove { branch, old: Some(new), new: old?, reason };
        Some(Self { id, head_move, trees: [to, from], keep, records, late: Vec::new() })
    }

    pub(super) fn is_named(git_dir: &Path, word: &str) -> bool {
        let is_it = |name| Self::load(git_dir, name).is_some_and(|step| step.id.starts_with(word));
        word.len() >= ID_START_BYTES && [LAST, BEGUN].into_iter().any(is_it)
    }

    pub(super) fn take(
        &mut self,
        checkout: &mut Checkout,
        link: &Link,
    ) -> anyhow::Result<MergedIn> {
        let incoming;
        (incoming, self.late) = files::sort(checkout, &self.trees[0], &self.trees[1])?;
        let vacated = incoming.iter().filter_map(|file| match file.new {
            None => Some(file.path.clone()),
            Some(_) => file.from.clone(),
        });
        let vacated: Vec<_> = vacated.collect();
        let mut record = tempfile::NamedTempFile::new_in(&checkout.git_dir)?;
        std::io::Write::write_all(&mut record, &serde_json::to_vec(self)?)?;
        record.as_file().sync_all()?;
        record.persist(checkout.git_dir.join(BEGUN)).context("The sync cannot be written down")?;

        let request =
            MergeIn { id: self.id.clone(), keep: self.keep, ..merge_in::request(incoming) };
        match merge_in::send(checkout, link, request, Some(&self.head_move))? {
            MergedIn::Done { files, kept } => {
                files::remove_emptied_folders(checkout, &vacated);
                self.finish(checkout)?;
                Ok(MergedIn::Done { files: files + self.late.len(), kept })
            }
            nothing => Ok(fs::remove_file(checkout.git_dir.join(BEGUN)).map(|()| nothing)?),
        }
    }

    /// Ends a step that was cut short, and returns the last one that was taken.
    pub(super) fn recover(checkout: &Checkout, link: &Link) -> anyhow::Result<Option<Self>> {
        if let Some(begun) = Self::load(&checkout.git_dir, BEGUN) {
            // A coordinator that starts ends its predecessor's part.
            link.welcome()?;
            if checkout.git.resolve("HEAD")?.as_ref() == Some(&begun.head_move.new) {
                begun.finish(checkout)?;
            } else {
                fs::remove_file(checkout.git_dir.join(BEGUN))?;
            }
        }
        Ok(Self::load(&checkout.git_dir, LAST))
    }

    /// All that follows the move of `HEAD`. It can be repeated.
    fn finish(&self, checkout: &Checkout) -> anyhow::Result<()> {
        files::write_late(checkout, &self.late)?;
        for (name, [_, object]) in &self.records {
            let update = match object {
                Some(object) => ["update-ref", name, object],
                None => ["update-ref", "-d", name],
            };
            // Git may have collected an old record, which only spared a later commit some work.
            if let Err(error) = checkout.git.ask(&update) {
                tracing::warn!(%error, "a branch's record stays as it was");
            }
        }
        Ok(fs::rename(checkout.git_dir.join(BEGUN), checkout.git_dir.join(LAST))?)
    }

    fn load(git_dir: &Path, name: &str) -> Option<Self> {
        let read = || -> anyhow::Result<_> {
            let json = missing_is_fine(fs::read(git_dir.join(name)))?;
            Ok(json.map(|json| serde_json::from_slice(&json)).transpose()?)
        };
        read().inspect_err(|error| tracing::warn!(%error, "a sync's record is unreadable")).ok()?
    }
}

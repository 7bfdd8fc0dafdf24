//! The last sync that uncommitted lines stood in the way of, which waits for a person.

use std::{fs, path::Path};

use anyhow::Context;
use onepen_git::{Git, Repository, missing_is_fine};
use onepen_protocol::{WorkspacePath, branches::Overlap};
use serde::{Deserialize, Serialize};

use super::upstream::Upstream;
use crate::history::git::{Checkout, short};

/// In the git folder.
const RECORD: &str = "onepen-sync-refused.json";

#[derive(Serialize, Deserialize)]
pub struct RefusedSync {
    /// The full names of the shared branch and of its upstream.
    branch: String,
    upstream: String,
    head: Option<String>,
    pub paths: Vec<WorkspacePath>,
}

impl RefusedSync {
    pub(super) fn note(
        checkout: &Checkout,
        upstream: &Upstream,
        overlaps: &[Overlap],
    ) -> anyhow::Result<()> {
        let paths = overlaps.iter().map(|overlap| overlap.path.clone()).collect();
        let refused = Self {
            branch: upstream.branch.clone(),
            upstream: upstream.name.clone(),
            head: checkout.git.resolve("HEAD")?,
            paths,
        };
        let file = tempfile::NamedTempFile::new_in(&checkout.git_dir)?;
        fs::write(&file, serde_json::to_vec(&refused)?)?;
        file.persist(checkout.git_dir.join(RECORD))
            .context("The refusal cannot be written down")?;
        Ok(())
    }

    pub(super) fn clear(checkout: &Checkout) -> anyhow::Result<()> {
        missing_is_fine(fs::remove_file(checkout.git_dir.join(RECORD)))?;
        Ok(())
    }

    /// While the branch still lacks its upstream, with the files whose lines are still uncommitted.
    pub fn standing(git: &Git, git_dir: &Path) -> anyhow::Result<Option<Self>> {
        let Some(json) = missing_is_fine(fs::read(git_dir.join(RECORD)))? else { return Ok(None) };
        let mut refused: Self = serde_json::from_slice(&json)?;
        let branch = git.look_up(&["symbolic-ref", "--quiet", "HEAD"])?;
        let Some(upstream) = git.resolve(&refused.upstream)? else { return Ok(None) };
        if branch.as_ref() != Some(&refused.branch) || git.is_ancestor(&upstream, "HEAD")? {
            return Ok(None);
        }
        let uncommitted = git.uncommitted()?;
        let committed = match &refused.head {
            Some(old) => Repository::new(git.root(), git_dir).changed_between(old, "HEAD")?,
            None => Vec::new(),
        };
        refused.paths.retain(|path| uncommitted.contains(path) && !committed.contains(path));
        Ok((!refused.paths.is_empty()).then_some(refused))
    }

    pub fn upstream(&self) -> &str {
        short(&self.upstream)
    }
}

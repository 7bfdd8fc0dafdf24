//! The last sync that uncommitted lines stood in the way of, which waits for a person.

use std::{fs, path::Path};

use anyhow::Context;
use onepen_git::{Git, missing_is_fine};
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
    pub paths: Vec<WorkspacePath>,
}

impl RefusedSync {
    pub(super) fn note(
        checkout: &Checkout,
        upstream: &Upstream,
        overlaps: &[Overlap],
    ) -> anyhow::Result<()> {
        let paths = overlaps.iter().map(|overlap| overlap.path.clone()).collect();
        let refused =
            Self { branch: upstream.branch.clone(), upstream: upstream.name.clone(), paths };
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

    /// While the branch still lacks its upstream, with those files that still have uncommitted lines.
    pub fn standing(git: &Git, git_dir: &Path) -> anyhow::Result<Option<Self>> {
        let Some(json) = missing_is_fine(fs::read(git_dir.join(RECORD)))? else { return Ok(None) };
        let mut refused: Self = serde_json::from_slice(&json)?;
        let branch = git.look_up(&["symbolic-ref", "--quiet", "HEAD"])?;
        let Some(upstream) = git.resolve(&refused.upstream)? else { return Ok(None) };
        if branch.as_ref() != Some(&refused.branch) || git.is_ancestor(&upstream, "HEAD")? {
            return Ok(None);
        }
        let uncommitted = git.uncommitted()?;
        refused.paths.retain(|path| uncommitted.contains(path));
        Ok((!refused.paths.is_empty()).then_some(refused))
    }

    pub fn upstream(&self) -> &str {
        short(&self.upstream)
    }
}

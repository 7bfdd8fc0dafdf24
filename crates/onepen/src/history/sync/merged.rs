//! Finds the work that has reached upstream through a branch, by merge, squash or rebase.
//!
//! Upstream's lines need not be the tree's: a reviewer or a later commit may have changed them, or
//! the session has gone on. So a sync merges from what the branch was given, and not from `HEAD`.

use std::collections::HashSet;

use onepen_client::Link;
use onepen_git::{Difference, Entry};
use onepen_protocol::{WorkspacePath, history::ListWork};
use onepen_text::merge_keeping;

use crate::history::{branch_records::Record, git::Checkout, tree_merge::merge_entry};

pub(super) struct Held<'a> {
    /// The old `HEAD`'s tree, with the work that upstream has taken.
    pub base: String,
    /// The branches of which it has taken all.
    pub branches: Vec<&'a Record>,
}

pub(super) fn held_by<'a>(
    checkout: &mut Checkout,
    link: &Link,
    records: &'a [Record],
    old: Option<&str>,
    new: &str,
) -> anyhow::Result<Held<'a>> {
    let mut held = Held { base: checkout.trees.root_of(old)?, branches: Vec::new() };
    let (Some(old), false) = (old, records.is_empty()) else { return Ok(held) };
    let incoming: HashSet<_> =
        checkout.trees.differences(old, new)?.into_iter().map(|file| file.path).collect();
    let working = link.call(&ListWork::default())?.work;
    for record in records {
        let owners = working.iter().filter(|it| record.sessions.contains(&it.session));
        let open: HashSet<_> =
            owners.flat_map(|it| &it.files).map(|file| file.path.as_str()).collect();
        let pattern = format!("refs/remotes/*/{}", record.branch);
        let pushed = checkout.git.ask(&["for-each-ref", "--format=%(objectname)", &pattern])?;
        let tips: Vec<_> = pushed.lines().chain(record.tip.as_deref()).collect();
        let mut files = checkout.trees.differences(&record.without, &record.with)?;
        // Where the work was taken back here, upstream's version is news like any other.
        files.retain(|file| open.contains(file.path.as_str()));
        let (total, mut entries) = (files.len(), Vec::new());
        for file in files.into_iter().filter(|file| incoming.contains(&file.path)) {
            if has_arrived(checkout, &file, &tips, [old, new])? {
                let base =
                    checkout.trees.objects.entry(&held.base, &WorkspacePath::parse(&file.path)?)?;
                let (entry, _) = merge_entry(&mut checkout.trees, [&file.old, &base, &file.new])?;
                entries.push((file.path, entry));
            }
        }
        held.base = checkout.trees.with_entries(&held.base, &entries)?;
        if total > 0 && entries.len() == total {
            held.branches.push(record);
        }
    }
    Ok(held)
}

/// Whether one of upstream's new commits has a file's change, as it was given or as a tip has it.
fn has_arrived(
    checkout: &mut Checkout,
    file: &Difference,
    tips: &[&str],
    [old, new]: [&str; 2],
) -> anyhow::Result<bool> {
    let path = WorkspacePath::parse(&file.path)?;
    let mut changes = vec![[file.old.clone(), file.new.clone()]];
    for tip in tips {
        if checkout.git.is_ancestor(tip, new)? {
            return Ok(!checkout.git.is_ancestor(tip, old)?);
        }
        if let Some(fork) = checkout.git.look_up(&["merge-base", tip, new])? {
            let objects = &mut checkout.trees.objects;
            changes.push([objects.entry(&fork, &path)?, objects.entry(tip, &path)?]);
        }
    }
    changes.retain(|[before, after]| before != after);
    let range = format!("{old}..{new}");
    let commits = checkout
        .git
        .with("GIT_LITERAL_PATHSPECS", "1")
        .ask(&["rev-list", &range, "--", &file.path])?;
    for commit in commits.lines() {
        let version = checkout.trees.objects.entry(commit, &path)?;
        for [before, after] in &changes {
            if version == *after || holds(checkout, [before, &version, after])? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Whether the second file has all that changed from the first to the third.
fn holds(checkout: &mut Checkout, sides: [&Option<Entry>; 3]) -> onepen_git::Result<bool> {
    let [Some(before), Some(version), Some(after)] =
        sides.map(|it| it.as_ref().filter(|it| it.is_blob()))
    else {
        return Ok(false);
    };
    let trees = &mut checkout.trees;
    let sides = [trees.bytes(before)?, trees.bytes(version)?, trees.bytes(after)?];
    let merged = merge_keeping(sides.each_ref().map(Vec::as_slice), None);
    Ok(merged.overlap.is_none() && merged.bytes == sides[1] && sides[0] != sides[2])
}

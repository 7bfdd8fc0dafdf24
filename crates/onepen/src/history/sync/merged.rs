//! Finds the work that has reached upstream through a branch, by merge, squash or rebase.
//!
//! Upstream's lines need not be the tree's: a reviewer or a later commit may have changed them, or
//! the session has gone on. So a sync merges from what the branch was given, and not from `HEAD`.

use std::collections::{BTreeMap, HashSet};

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
    let incoming =
        checkout.trees.differences(old, new)?.into_iter().map(|file| file.path).collect();
    let (upstream, working) =
        (Incoming { old, new, paths: incoming }, link.call(&ListWork::default())?.work);
    for record in records {
        let owners = working.iter().filter(|it| record.sessions.contains(&it.session));
        let open: HashSet<_> =
            owners.flat_map(|it| &it.files).map(|file| file.path.as_str()).collect();
        let merged = merged_round(checkout, record, &upstream)?;
        let (mut entries, mut is_whole) = (BTreeMap::new(), true);
        // For each file, the newest round counts that has arrived.
        for (age, round) in
            record.rounds().enumerate().take(merged.map_or(usize::MAX, |age| age + 1))
        {
            for file in checkout.trees.differences(&round.without, &round.with)? {
                // Where the work was taken back here, upstream's version is news like any other.
                if !open.contains(file.path.as_str()) || entries.contains_key(&file.path) {
                    continue;
                }
                if merged == Some(age) || upstream.has(checkout, &file)? {
                    let path = WorkspacePath::parse(&file.path)?;
                    let base = checkout.trees.objects.entry(&held.base, &path)?;
                    let (entry, _) =
                        merge_entry(&mut checkout.trees, [&file.old, &base, &file.new])?;
                    entries.insert(file.path, entry);
                } else {
                    is_whole &= age > 0;
                }
            }
        }
        if is_whole && !entries.is_empty() {
            held.branches.push(record);
        }
        held.base = checkout.trees.with_entries(&held.base, &Vec::from_iter(entries))?;
    }
    Ok(held)
}

/// Upstream's new commits.
struct Incoming<'a> {
    old: &'a str,
    new: &'a str,
    /// The files that differ from the first to the last.
    paths: HashSet<String>,
}

/// The newest of a branch's rounds that upstream has merged whole, with whatever reviewers have made
/// of it. It counts from the last round.
fn merged_round(
    checkout: &mut Checkout,
    record: &Record,
    upstream: &Incoming,
) -> anyhow::Result<Option<usize>> {
    let pattern = format!("refs/remotes/*/{}", record.branch);
    let pushed = checkout.git.ask(&["for-each-ref", "--format=%(objectname)", &pattern])?;
    let mut ages = Vec::new();
    for tip in pushed.lines().chain(record.tip.as_deref()) {
        if !upstream.has_merged(checkout, tip)? {
            continue;
        }
        // A tip that somebody has rebased has the first round at least.
        let (mut has, mut may_have) = (None, None);
        for (age, round) in record.rounds().enumerate() {
            if checkout.git.resolve(&format!("{}^{{commit}}", round.commit))?.is_none() {
                continue;
            } else if checkout.git.is_ancestor(&round.commit, tip)? {
                has = has.or(Some(age));
            } else if !checkout.git.is_ancestor(tip, &round.commit)? {
                may_have = Some(age);
            }
        }
        ages.extend(has.or(may_have));
    }
    Ok(ages.into_iter().min())
}

impl Incoming<'_> {
    fn has_merged(&self, checkout: &mut Checkout, tip: &str) -> anyhow::Result<bool> {
        if checkout.git.is_ancestor(tip, self.new)? {
            return Ok(!checkout.git.is_ancestor(tip, self.old)?);
        }
        let Some(fork) = checkout.git.look_up(&["merge-base", tip, self.new])? else {
            return Ok(false);
        };
        let files = checkout.trees.differences(&fork, tip)?;
        for file in &files {
            let path = WorkspacePath::parse(&file.path)?;
            // The upper branch of a stack repeats what an earlier sync has brought.
            let before = checkout.trees.objects.entry(self.old, &path)?;
            if before != file.new && !self.has(checkout, file)? {
                return Ok(false);
            }
        }
        Ok(files.iter().any(|file| self.paths.contains(&file.path)))
    }

    /// Whether one of the commits has a file's change.
    fn has(&self, checkout: &mut Checkout, file: &Difference) -> anyhow::Result<bool> {
        if !self.paths.contains(&file.path) {
            return Ok(false);
        }
        let (range, path) =
            (format!("{}..{}", self.old, self.new), WorkspacePath::parse(&file.path)?);
        let git = checkout.git.with("GIT_LITERAL_PATHSPECS", "1");
        for commit in git.ask(&["rev-list", &range, "--", &file.path])?.lines() {
            let version = checkout.trees.objects.entry(commit, &path)?;
            if version == file.new || holds(checkout, [&file.old, &version, &file.new])? {
                return Ok(true);
            }
        }
        Ok(false)
    }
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

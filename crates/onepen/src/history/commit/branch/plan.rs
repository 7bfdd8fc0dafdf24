//! Works out a branch's next commit.
//!
//! What is new is the difference between two trees: `HEAD` with all that these sessions' branches
//! were given, and `HEAD` with their work as it is now.

use std::collections::BTreeSet;

use onepen_client::list;
use onepen_git::Trees;
use onepen_protocol::{Code, Refusal, WorkspacePath, printable};

use super::work::Work;
use crate::{
    history::{
        branch_records::{Record, Round},
        git::Checkout,
        tree_merge::{Merged, apply},
    },
    output::argument,
};

pub struct Target<'a> {
    pub name: &'a str,
    pub onto: Option<&'a str>,
}

/// The next commit, and the record that it leaves.
pub(super) struct Next {
    pub parents: Vec<String>,
    pub tree: String,
    /// Somebody else has made the same change there, so only the record is new.
    pub is_there: bool,
    pub record: Record,
}

pub(super) fn plan(
    checkout: &mut Checkout,
    work: &Work,
    paths: &[WorkspacePath],
    target: &Target,
    sessions: BTreeSet<String>,
    records: &[Record],
    mut parents: Vec<String>,
) -> anyhow::Result<Next> {
    let earlier = records.iter().find(|it| it.branch == target.name);
    let own: Vec<_> = records
        .iter()
        .filter(|it| it.branch == target.name || !it.sessions.is_disjoint(&sessions))
        .collect();
    let siblings: Vec<_> = own.iter().copied().filter(|it| it.branch != target.name).collect();
    let onto = match target.onto {
        Some(name) => Some(lasting_name(checkout, name)?),
        None => earlier.and_then(|it| it.onto.clone()),
    };
    let mut below = work.builds_on.as_ref();
    let foundation = match (below, &onto) {
        (_, Some(name)) if target.onto.is_some() || below.is_none() => {
            checkout.git.resolve(&format!("{name}^{{commit}}"))?
        }
        (below, _) => below.and_then(|it| it.tip.clone()),
    };
    let foundation = foundation.unwrap_or_else(|| work.head.clone());

    let trees = &mut checkout.trees;
    let mut without = replay(trees, &work.without, &siblings)?.tree;
    let mut given = replay(trees, &work.without, &own)?;
    let mut with = narrow(trees, [&given.tree, &work.with], paths)?;
    if earlier.is_none() && with == given.tree {
        // All is on other branches already, so this one is meant as a copy, such as for a release.
        with = narrow(trees, [&work.without, &work.with], paths)?;
        (without, given.tree) = (work.without.clone(), work.without.clone());
    }
    let news = [given.tree.as_str(), &with];
    let (mut merged, mut base);
    if parents.is_empty() {
        parents.push(foundation.clone());
        merged = apply(trees, news, &foundation)?;
        // The work may build on the same sessions' own, which has gone to another branch.
        if let (false, None, Some(last)) = (merged.conflicts.is_empty(), &onto, siblings.last()) {
            (below, parents) = (Some(*last), Vec::from_iter(last.tip.clone()));
            merged = apply(trees, news, &parents[0])?;
        }
        base = parents[0].clone();
    } else {
        let tip = join(checkout, target.name, &parents)?;
        merged = apply(&mut checkout.trees, news, &tip)?;
        base = earlier.map_or(&parents[0], |earlier| &earlier.base).clone();
        if let Some(earlier) = earlier {
            let is_stranded = earlier.is_stranded(records);
            let is_stuck =
                is_stranded || !merged.conflicts.is_empty() || !given.conflicts.is_empty();
            let whole = [without.as_str(), &with];
            if is_stuck
                && let Some(tree) = catch_up(
                    checkout,
                    (earlier, is_stranded),
                    whole,
                    [&parents[0], &tip],
                    &foundation,
                )?
            {
                base.clone_from(&foundation);
                parents.push(foundation);
                merged = Merged { tree, conflicts: Vec::new() };
            } else if !checkout.git.is_ancestor(&earlier.given.commit, &parents[0])? {
                // Somebody has rewritten the branch, and may have left earlier work out.
                let again = apply(&mut checkout.trees, whole, &tip)?;
                merged = if again.conflicts.is_empty() { again } else { merged };
            }
            below =
                below.or(records.iter().find(|it| Some(&it.branch) == earlier.stacked_on.as_ref()));
        }
    }
    check_conflicts(&merged, &parents, target, below)?;
    let is_there =
        parents.len() == 1 && checkout.trees.differences(&parents[0], &merged.tree)?.is_empty();
    if is_there && (earlier.is_none() || with == given.tree) {
        let what = format!(
            "Nothing was committed. There is no work that {} lacks.",
            printable(target.name)
        );
        return Err(Code::NotFound
            .refuse(what, "`onepen status` shows what is on which branch.")
            .into());
    }
    let record = Record {
        branch: target.name.to_owned(),
        sessions,
        stacked_on: below.map(|it| it.branch.clone()),
        onto,
        base,
        given: Round { without, with, commit: parents[0].clone() },
        earlier: earlier
            .map(|it| [&it.earlier[..], std::slice::from_ref(&it.given)].concat())
            .unwrap_or_default(),
        number: earlier
            .map_or_else(|| records.last().map_or(0, |it| it.number + 1), |it| it.number),
        until: None,
        tip: None,
        object: String::new(),
    };
    Ok(Next { parents, tree: merged.tree, is_there, record })
}

/// A branch's full name, which follows it as it moves, or else a commit's id.
fn lasting_name(checkout: &Checkout, name: &str) -> Result<String, Refusal> {
    let commit = checkout.git.resolve(&format!("{name}^{{commit}}"))?.ok_or_else(|| {
        let what = format!("Nothing was committed. \"{}\" names no commit.", printable(name));
        Code::NotFound.refuse(what, "Give --onto a branch, a tag or a commit's id.")
    })?;
    let full = checkout.git.look_up(&[
        "rev-parse",
        "-q",
        "--verify",
        "--symbolic-full-name",
        "--end-of-options",
        name,
    ])?;
    Ok(full.filter(|full| full.starts_with("refs/")).unwrap_or(commit))
}

/// A tree with what these branches were given.
fn replay(trees: &mut Trees, tree: &str, records: &[&Record]) -> onepen_git::Result<Merged> {
    let mut all = Merged { tree: tree.to_owned(), conflicts: Vec::new() };
    for record in records {
        let merged = apply(trees, [&record.given.without, &record.given.with], &all.tree)?;
        all.tree = merged.tree;
        all.conflicts.extend(merged.conflicts);
    }
    Ok(all)
}

/// `old`, with these paths as `new` has them. No path means all.
fn narrow(
    trees: &mut Trees,
    [old, new]: [&str; 2],
    paths: &[WorkspacePath],
) -> anyhow::Result<String> {
    let mut entries = Vec::new();
    for file in trees.differences(old, new)? {
        let path = WorkspacePath::parse(&file.path)?;
        if paths.is_empty() || paths.iter().any(|named| named.contains(&path)) {
            entries.push((file.path, file.new));
        }
    }
    Ok(trees.with_entries(old, &entries)?)
}

/// The tree of a branch's one tip, or of the merge of its local and its remote one.
fn join(checkout: &mut Checkout, branch: &str, tips: &[String]) -> anyhow::Result<String> {
    let [local, pushed] = tips else { return Ok(tips[0].clone()) };
    let base = checkout.git.look_up(&["merge-base", local, pushed])?;
    let base = checkout.trees.root_of(base.as_deref())?;
    let merged = apply(&mut checkout.trees, [&base, pushed], local)?;
    let paths = list(merged.conflicts.iter().map(|path| printable(path)));
    Ok(merged.clean().ok_or_else(|| {
        Code::VersionConflict.refuse(
            format!("Nothing was committed. What was pushed to {} overlaps its unpushed commits, in {paths}.", printable(branch)),
            format!("Merge the two in a tree of its own: `git worktree add ../merge {}`, then `git pull` there.", argument(branch)),
        )
    })?)
}

/// The tree of a merge of `foundation` into a branch, with the work as it is now. This serves when
/// the work has come to build on commits that the branch lacks.
fn catch_up(
    checkout: &mut Checkout,
    (earlier, is_stranded): (&Record, bool),
    work: [&str; 2],
    [tip, tip_tree]: [&str; 2],
    foundation: &str,
) -> onepen_git::Result<Option<String>> {
    let fork = checkout.git.look_up(&["merge-base", tip, foundation])?;
    let Some(fork) = fork.filter(|fork| fork != foundation) else { return Ok(None) };
    // A squash has left no commit of the branch below in `foundation`.
    let (trees, fork) = (&mut checkout.trees, if is_stranded { &earlier.base } else { &fork });
    let then = apply(trees, [&earlier.given.without, &earlier.given.with], fork)?.clean();
    let Some((then, now)) = then.zip(apply(trees, work, foundation)?.clean()) else {
        return Ok(None);
    };
    Ok(apply(trees, [&then, &now], tip_tree)?.clean())
}

fn check_conflicts(
    merged: &Merged,
    parents: &[String],
    target: &Target,
    below: Option<&Record>,
) -> Result<(), Refusal> {
    let name = printable(target.name);
    if !merged.conflicts.is_empty() {
        let paths = list(merged.conflicts.iter().map(|path| printable(path)));
        let show = format!("`git show {}:PATH` shows a file as it is there.", &parents[0][..7]);
        let hint = match below {
            Some(below) => format!(
                "If it builds on lines that {} lacks, commit those to it first. {show}",
                printable(&below.branch)
            ),
            None => format!(
                "{show} Make those lines the same in the tree, and commit. Then make your own change, and commit again."
            ),
        };
        let what = format!(
            "Nothing was committed. The work overlaps what {name} has, or would start from, in {paths}."
        );
        return Err(Code::VersionConflict.refuse(what, hint));
    }
    Ok(())
}

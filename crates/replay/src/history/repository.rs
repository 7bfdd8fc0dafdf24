//! Draws chains from a repository's history.
//!
//! A chain follows one file through successive commits that change it, along first parents. A few
//! other files that those commits change come along.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    process::Command,
};

use anyhow::{Context, Result, ensure};

use super::chain::{Chain, Files, SESSIONS};

const FILES_PER_CHAIN: usize = 3;
/// Larger files, and longer lines, are mostly generated, and only slow a run down.
const FILE_BYTES: usize = 150_000;
const LINE_BYTES: usize = 1_500;

struct Commit {
    id: String,
    /// The regular files that it changes.
    paths: Vec<String>,
}

pub fn draw(repository: &Path, wanted: usize, dice: &mut fastrand::Rng) -> Result<Vec<Chain>> {
    let commits = commits(repository)?;
    let mut by_path = BTreeMap::<&str, Vec<&Commit>>::new();
    // The first commit has no parent to start from.
    for commit in commits.iter().skip(1) {
        commit.paths.iter().for_each(|path| by_path.entry(path).or_default().push(commit));
    }
    let mut starts = Vec::new();
    for (path, commits) in &by_path {
        starts.extend((1..commits.len()).map(|second| (*path, &commits[second - 1..])));
    }
    dice.shuffle(&mut starts);
    let (mut chains, mut begun) = (Vec::new(), BTreeSet::new());
    for (path, later) in starts {
        if chains.len() == wanted {
            break;
        }
        let commits = &later[..later.len().min(dice.usize(2..=SESSIONS.len()))];
        if begun.insert(&commits[0].id) {
            chains.extend(chain(repository, path, commits, dice)?);
        }
    }
    ensure!(chains.len() == wanted, "its history has only {} chains", chains.len());
    Ok(chains)
}

/// `None` if a version is no ordinary text, or if a session would have nothing to do.
fn chain(
    repository: &Path,
    followed: &str,
    commits: &[&Commit],
    dice: &mut fastrand::Rng,
) -> Result<Option<Chain>> {
    let others = commits.iter().flat_map(|commit| &commit.paths).map(String::as_str);
    let mut paths = Vec::from_iter(BTreeSet::from_iter(others.filter(|path| *path != followed)));
    dice.shuffle(&mut paths);
    paths.truncate(FILES_PER_CHAIN - 1);
    paths.push(followed);
    let parent = format!("{}^", commits[0].id);
    let mut versions = Vec::new();
    for revision in [&parent].into_iter().chain(commits.iter().map(|commit| &commit.id)) {
        let listed = git(repository, &[&["ls-tree", "-z", revision, "--"], &paths[..]].concat())?;
        let mut files = Files::new();
        for entry in String::from_utf8(listed)?.split_terminator('\0') {
            let (about, path) = entry.split_once('\t').context("git listed no path")?;
            let ["100644" | "100755", _, object] = about.split(' ').collect::<Vec<_>>()[..] else {
                return Ok(None);
            };
            match String::from_utf8(git(repository, &["cat-file", "blob", object])?) {
                Ok(text) if is_ordinary(&text) => files.insert(path.to_owned(), text),
                _ => return Ok(None),
            };
        }
        if versions.last() == Some(&files) {
            return Ok(None);
        }
        versions.push(files);
    }
    Ok(Some(Chain::new(commits[0].id[..12].to_owned(), versions, dice)))
}

fn is_ordinary(text: &str) -> bool {
    text.len() <= FILE_BYTES
        && !text.contains('\0')
        && text.lines().all(|line| line.len() <= LINE_BYTES)
}

/// Oldest first. Dot files are left out, since some of them tell git or onepen how to behave.
fn commits(repository: &Path) -> Result<Vec<Commit>> {
    let log = ["log", "--first-parent", "--reverse", "--no-renames", "--name-only", "--format=/%H"];
    let mut commits = Vec::new();
    for line in String::from_utf8(git(repository, &log)?)?.lines() {
        if let Some(id) = line.strip_prefix('/') {
            commits.push(Commit { id: id.into(), paths: Vec::new() });
        } else if let Some(commit) = commits.last_mut()
            && !line.split('/').any(|name| name.is_empty() || name.starts_with(['.', '"']))
        {
            commit.paths.push(line.into());
        }
    }
    Ok(commits)
}

pub fn git(repository: &Path, args: &[&str]) -> Result<Vec<u8>> {
    let ran = Command::new("git").arg("-C").arg(repository).args(args).output()?;
    ensure!(ran.status.success(), "git {}: {}", args[0], String::from_utf8_lossy(&ran.stderr));
    Ok(ran.stdout)
}

//! Reads a repository's merge commits: the text files that both parents changed since their base.

use std::{collections::BTreeSet, path::Path};

use anyhow::Result;

use super::play::Pair;
use crate::history::{chain::Files, repository::git};

/// A larger file takes many reads, and is seldom written by hand.
const FILE_BYTES_MAX: usize = 300_000;
/// `read` gives a longer line in parts.
const LINE_BYTES_MAX: usize = 10_000;

pub fn load(repository: &Path, count: usize) -> Result<Vec<Pair>> {
    let ask = |args: &[&str]| {
        Ok::<_, anyhow::Error>(String::from_utf8_lossy(&git(repository, args)?).into_owned())
    };
    let mut pairs = Vec::new();
    for line in ask(&["rev-list", "--merges", "--max-parents=2", "--parents", "HEAD"])?.lines() {
        let [merge, first, second] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
        // Unrelated histories have no base.
        let Ok(base) = ask(&["merge-base", first, second]) else { continue };
        let base = base.trim();
        if base == first || base == second {
            continue;
        }
        let modified = |side| -> Result<BTreeSet<String>> {
            let names =
                ask(&["diff-tree", "-r", "-z", "--name-only", "--diff-filter=M", base, side])?;
            Ok(names.split_terminator('\0').map(str::to_owned).collect())
        };
        let paths = &modified(first)? & &modified(second)?;
        let [base, first, second] =
            [base, first, second].map(|at| files_at(repository, at, &paths));
        let mut sides = [base?, first?, second?];
        for path in paths {
            if !sides.iter().all(|files| files.contains_key(&path)) {
                sides.iter_mut().for_each(|files| _ = files.remove(&path));
            }
        }
        let [base, first, second] = sides;
        if first != second {
            pairs.push(Pair { name: merge[..12].to_owned(), base, first, second });
        }
        if pairs.len() == count {
            break;
        }
    }
    Ok(pairs)
}

/// Those of `paths` that are text files in a commit.
pub fn files_at(repository: &Path, commit: &str, paths: &BTreeSet<String>) -> Result<Files> {
    let text = |path: &String| {
        let bytes = git(repository, &["cat-file", "blob", &format!("{commit}:{path}")]).ok()?;
        let text = String::from_utf8(bytes).ok()?;
        let is_plain = text.len() <= FILE_BYTES_MAX
            && !text.contains('\0')
            && text.lines().all(|line| line.len() <= LINE_BYTES_MAX);
        is_plain.then(|| (path.clone(), text))
    };
    Ok(paths.iter().filter_map(text).collect())
}

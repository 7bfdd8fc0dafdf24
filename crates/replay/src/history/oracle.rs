//! What git makes of a chain's versions: diffs, and the merge of a cherry-pick or a revert.

use std::{collections::HashMap, fs, path::Path, process::Command};

use anyhow::{Result, bail};

use super::chain::{Files, changed};

/// The change from `from` to `to`, to be made on `onto`.
pub struct Pick<'a> {
    pub from: &'a Files,
    pub to: &'a Files,
    pub onto: &'a Files,
}

impl Pick<'_> {
    /// Git's result. `None` is a conflict.
    pub fn by_git(&self) -> Result<Option<Files>> {
        let mut result = self.onto.clone();
        for path in changed(self.from, self.to) {
            let merged = match [self.onto, self.from, self.to].map(|files| files.get(path)) {
                [onto, from, to] if onto == from || onto == to => to.cloned(),
                [Some(onto), Some(from), Some(to)] => match merge(onto, from, to)? {
                    None => return Ok(None),
                    merged => merged,
                },
                _ => return Ok(None),
            };
            match merged {
                Some(text) => result.insert(path.clone(), text),
                None => result.remove(path),
            };
        }
        Ok(Some(result))
    }

    /// For each line: how often `onto`, `from`, `to` and `result` have it.
    fn counts<'a>(&'a self, result: &'a Files) -> HashMap<&'a str, [usize; 4]> {
        let mut counts = HashMap::<_, [usize; 4]>::new();
        for (column, files) in [self.onto, self.from, self.to, result].into_iter().enumerate() {
            // Across files, since a line follows its file through a move.
            for line in files.values().flat_map(|text| text.lines()) {
                counts.entry(line).or_default()[column] += 1;
            }
        }
        counts
    }

    /// Git takes such a removal for done. The commit that adds those lines then leaves them for good.
    pub fn removes_what_is_not_there(&self) -> bool {
        self.counts(self.onto).values().any(|[onto, from, to, _]| onto + to < *from)
    }

    /// A line that `result` has more or less often than the change accounts for.
    pub fn miscounted(&self, result: &Files) -> Option<String> {
        let counts = self.counts(result);
        let wrong = counts.into_iter().filter_map(|(line, [onto, from, to, found])| {
            let due = (onto + to).saturating_sub(from);
            (found != due).then(|| format!("{line:?} is there {found} times, and not {due}"))
        });
        wrong.min()
    }
}

fn merge(onto: &str, from: &str, to: &str) -> Result<Option<String>> {
    let folder = tempfile::tempdir()?;
    for (name, text) in [("onto", onto), ("from", from), ("to", to)] {
        fs::write(folder.path().join(name), text)?;
    }
    let (conflicts, merged) = git(folder.path(), &["merge-file", "-p", "onto", "from", "to"])?;
    Ok((conflicts == 0).then_some(merged))
}

/// A unified diff with `context` lines around each change.
pub fn diff(old: &Files, new: &Files, context: usize) -> Result<String> {
    let folder = tempfile::tempdir()?;
    for (side, files) in [("a", old), ("b", new)] {
        fs::create_dir(folder.path().join(side))?;
        write_all(&folder.path().join(side), files)?;
    }
    let context = format!("-U{context}");
    let args = ["diff", "--no-index", "--no-prefix", "--no-renames", &context, "a", "b"];
    let (_, patch) = git(folder.path(), &args)?;
    // For a file that only one side has, this line names that side twice. The next ones name it right.
    let is_header = |line: &str| {
        ["diff --git ", "index ", "new file mode ", "deleted file mode "]
            .iter()
            .any(|start| line.starts_with(start))
    };
    Ok(patch.split_inclusive('\n').filter(|line| !is_header(line)).collect())
}

pub fn write_all(folder: &Path, files: &Files) -> Result<()> {
    for (path, text) in files {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, text)?;
    }
    Ok(())
}

/// The exit status, by which both commands count differences, and the output.
fn git(folder: &Path, args: &[&str]) -> Result<(i32, String)> {
    let mut git = Command::new("git");
    git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_CONFIG_GLOBAL", folder.join("no settings"));
    let ran = git.current_dir(folder).args(args).output()?;
    match ran.status.code() {
        Some(code @ 0..128) => Ok((code, String::from_utf8(ran.stdout)?)),
        _ => bail!("git {}: {}", args[0], String::from_utf8_lossy(&ran.stderr)),
    }
}

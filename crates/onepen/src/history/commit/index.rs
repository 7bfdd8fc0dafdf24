//! Keeps the person's index in step with a commit that was made without it.
//!
//! Left as it is, the index would hold the commit's reverse, ready for the next `git commit`.

use std::{
    collections::HashMap,
    path::Path,
    thread,
    time::{Duration, Instant},
};

use onepen_git::{Entry, Git};
use onepen_protocol::{Code, Refusal};

use crate::output::{self, WARN};

/// How long another git may keep the index locked.
const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(20);
/// Another git can take the lock between a look at it and its use.
const TRIES: usize = 5;
/// How the name of the empty file starts, in SHA-1 and in SHA-256. `git add -N` stages that.
const EMPTY: [&str; 2] = ["e69de29bb2d1d643", "473a0f4c3be8a936"];

pub(super) fn await_free(git_dir: &Path) -> Result<(), Refusal> {
    let (lock, start) = (git_dir.join("index.lock"), Instant::now());
    while lock.exists() {
        if start.elapsed() > PATIENCE {
            return Err(Code::FileBusy.refuse(
                format!("Another git holds {}.", output::path(&lock)),
                "Try again when it has ended. If no git runs, remove that file.",
            ));
        }
        thread::sleep(POLL);
    }
    Ok(())
}

/// The commit stands even if this fails, so a failure is only a warning.
pub(super) fn follow(git: &Git, git_dir: &Path, commit: &str) {
    let mut followed = Ok(());
    for _ in 0..TRIES {
        followed = await_free(git_dir).map_err(Into::into).and_then(|()| take_in(git, commit));
        if !followed.as_ref().is_err_and(|error| !error.is::<Refusal>()) {
            break;
        }
    }
    if let Err(error) = followed {
        anstream::eprintln!(
            "{WARN}The commit is made, but the index lags behind it:{WARN:#} {error:#}\n\
             Run `git reset -- PATH` on its files, or the next `git commit` takes it back."
        );
    }
}

fn take_in(git: &Git, commit: &str) -> anyhow::Result<()> {
    let changes =
        git.ask(&["diff-tree", "-r", "-z", "--root", "--no-renames", "--no-commit-id", commit])?;
    let index: HashMap<_, _> =
        git.index_entries()?.into_iter().map(|it| (it.path, (it.entry, it.is_unmerged))).collect();
    let (fields, mut entries): (Vec<_>, _) = (changes.split('\0').collect(), Vec::new());
    for two in fields.chunks_exact(2) {
        let words: Vec<_> = two[0].trim_start_matches(':').split(' ').collect();
        let [old_mode, new_mode, old_object, new_object, _] = words[..] else { continue };
        let (old, new) = (Entry::parse(old_mode, old_object), Entry::parse(new_mode, new_object));
        let entry = match (index.get(two[1]), &old, &new) {
            (None, None, _) => new,
            // A removal that is staged, or a conflict, is the person's to finish.
            (None | Some((_, true)), ..) => continue,
            (Some((staged, _)), ..)
                if [&old, &new].iter().any(|it| it.as_ref() == Some(staged)) =>
            {
                new
            }
            (Some((staged, _)), None, _)
                if EMPTY.iter().any(|it| staged.object.starts_with(it)) =>
            {
                new
            }
            (Some(_), _, None) => continue,
            (Some((staged, _)), _, Some(new)) => Some(carry(git, old.as_ref(), staged, new)?),
        };
        entries.push((two[1].to_owned(), entry));
    }
    Ok(git.update_index(&entries)?)
}

/// What is staged over `old`, staged over `new` instead.
fn carry(git: &Git, old: Option<&Entry>, staged: &Entry, new: &Entry) -> anyhow::Result<Entry> {
    let bytes = |entry: &Entry| git.pipe(&["cat-file", "blob", &entry.object], &[]);
    let base = old.map(bytes).transpose()?.unwrap_or_default();
    let merged = onepen_text::merge_keeping([&base, &bytes(staged)?, &bytes(new)?], None).bytes;
    Ok(Entry {
        mode: if old.is_some_and(|old| old.mode == staged.mode) { new.mode } else { staged.mode },
        object: git.ask_with(&["hash-object", "-w", "--stdin", "--no-filters"], &merged)?,
    })
}

//! Sorts the files of a sync into those that the coordinator merges, and the few that git writes.
//!
//! The coordinator takes no file that is too large to keep, and cannot put a file in a folder's
//! place in one change. Such files must hold no work. Git writes them once `HEAD` has moved.

use std::{
    collections::{HashMap, HashSet},
    fs,
    path::Path,
};

use onepen_git::{Difference, Entry};
use onepen_protocol::{Code, WorkspacePath, branches::Incoming, limits::FRAME_BYTES, printable};
use serde::{Deserialize, Serialize};

use crate::{
    history::{git::Checkout, merge_in},
    output::WARN,
};

/// A file that git writes, with its objects before and after.
#[derive(Serialize, Deserialize)]
pub(super) struct Late {
    path: String,
    old: Option<String>,
    new: Option<String>,
}

pub(super) fn sort(
    checkout: &mut Checkout,
    old: &str,
    new: &str,
) -> anyhow::Result<(Vec<Incoming>, Vec<Late>)> {
    let root = checkout.workspace.root().to_owned();
    let index = checkout.git.index_entries()?;
    let is_absent = |path: &str| root.join(path).symlink_metadata().is_err();
    let sparse: HashSet<_> =
        index.iter().filter(|it| it.is_skipped && is_absent(&it.path)).map(|it| &it.path).collect();
    let mut files = checkout.trees.differences(old, new)?;
    files.retain(|file| !sparse.contains(&file.path));
    for file in &mut files {
        if file.new.as_ref().is_some_and(|it| !it.is_blob()) {
            anstream::eprintln!(
                "The submodule {} needs a `git submodule update --init`.",
                printable(&file.path)
            );
        }
        file.old.take_if(|it| !it.is_blob());
        file.new.take_if(|it| !it.is_blob());
    }
    files.retain(|file| file.old != file.new);

    let too_large = too_large(checkout, &files)?;
    let removed: HashSet<_> =
        files.iter().filter(|it| it.new.is_none()).map(|it| Path::new(&it.path)).collect();
    let (mut incoming, mut late, mut room) = (Vec::new(), Vec::new(), FRAME_BYTES / 2);
    for file in &files {
        let entries = || file.old.iter().chain(&file.new);
        let swaps = file.old.is_none()
            && (root.join(&file.path).is_dir()
                || Path::new(&file.path).ancestors().any(|above| removed.contains(above)));
        let is_plain = !swaps
            && !entries().any(|it| {
                too_large.contains(&it.object) || (cfg!(windows) && it.mode == Entry::LINK)
            });
        let prepared = is_plain.then(|| merge_in::incoming(checkout, file)).transpose()?;
        let size = serde_json::to_vec(&prepared)?.len();
        match prepared {
            Some(prepared)
                if size <= room
                    && size as u64 <= 2 * checkout.workspace.settings()?.max_file_bytes =>
            {
                room -= size;
                incoming.push(prepared);
            }
            _ => late.push(Late::checked(checkout, file)?),
        }
    }
    Ok((pair_moves(checkout, incoming, [old, new])?, late))
}

fn too_large(checkout: &Checkout, files: &[Difference]) -> anyhow::Result<HashSet<String>> {
    let limit = checkout.workspace.settings()?.max_file_bytes;
    let entries = files.iter().flat_map(|file| file.old.iter().chain(&file.new));
    let objects: String = entries.flat_map(|entry| [&entry.object, "\n"]).collect();
    let sizes = checkout
        .git
        .ask_with(&["cat-file", "--batch-check=%(objectname) %(objectsize)"], objects.as_bytes())?;
    let sizes = sizes.lines().filter_map(|line| line.split_once(' '));
    Ok(sizes
        .filter(|(_, size)| !size.parse().is_ok_and(|size: u64| size <= limit))
        .map(|(id, _)| id.to_owned())
        .collect())
}

/// Makes one file of each two that git takes for a move, so that work in it moves along.
fn pair_moves(
    checkout: &Checkout,
    files: Vec<Incoming>,
    [old, new]: [&str; 2],
) -> anyhow::Result<Vec<Incoming>> {
    let moves = checkout.git.list(&[
        "diff-tree",
        "-r",
        "-z",
        "-M",
        "--diff-filter=R",
        "--name-status",
        old,
        new,
    ])?;
    let mut files: HashMap<_, _> =
        files.into_iter().map(|file| (file.path.as_str().to_owned(), file)).collect();
    for three in moves.chunks_exact(3) {
        if files.contains_key(&three[2])
            && let Some(source) = files.remove(&three[1])
            && let Some(moved) = files.get_mut(&three[2])
        {
            (moved.from, moved.old) = (Some(source.path), source.old);
        }
    }
    let mut files: Vec<_> = files.into_values().collect();
    files.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(files)
}

impl Late {
    /// Refuses a file that is not as the old commit has it, and a folder with files that git lacks.
    fn checked(checkout: &Checkout, file: &Difference) -> anyhow::Result<Self> {
        let [old, new] =
            [&file.old, &file.new].map(|side| side.as_ref().map(|it| it.object.clone()));
        let git = checkout.git.with("GIT_LITERAL_PATHSPECS", "1");
        let found = object_on_disk(checkout, &file.path)?;
        let has_strangers =
            found.is_none() && !git.ask(&["ls-files", "--others", "--", &file.path])?.is_empty();
        if has_strangers || (found != old && found != new) {
            return Err(Code::VersionConflict.refuse(
                format!("Nothing was changed. Upstream has changed {}, which has uncommitted changes that cannot be merged.", printable(&file.path)),
                "Move it aside, restore it with `git restore`, and sync again.",
            ).into());
        }
        Ok(Self { path: file.path.clone(), old, new })
    }
}

/// What git would store for the file or link at a path.
fn object_on_disk(checkout: &Checkout, path: &str) -> anyhow::Result<Option<String>> {
    let place = checkout.workspace.root().join(path);
    Ok(match fs::symlink_metadata(&place) {
        Ok(found) if found.is_symlink() => {
            let target =
                fs::read_link(&place)?.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
            Some(checkout.git.ask_with(&["hash-object", "--stdin"], target.as_bytes())?)
        }
        Ok(found) if found.is_file() => Some(checkout.git.ask(&["hash-object", "--", path])?),
        _ => None,
    })
}

/// Has git write the late files that are still as they were.
pub(super) fn write_late(checkout: &Checkout, late: &[Late]) -> anyhow::Result<()> {
    // Removals come first, since they may make room.
    let (removed, written): (Vec<_>, Vec<_>) = late.iter().partition(|it| it.new.is_none());
    for Late { path, old, new } in removed.into_iter().chain(written) {
        let (place, found) =
            (checkout.workspace.root().join(path), object_on_disk(checkout, path)?);
        if found == *new {
            continue;
        }
        if found != *old || (found.is_none() && place.is_dir() && remove_empty(&place).is_err()) {
            anstream::eprintln!(
                "{WARN}Left as it is,{WARN:#} since it has changed meanwhile: {}",
                printable(path)
            );
        } else if new.is_none() {
            fs::remove_file(&place)?;
        } else {
            let force = if old.is_some() { "--force" } else { "--no-force" };
            checkout.git.ask(&["checkout-index", force, "--", path])?;
        }
    }
    Ok(())
}

/// As git does, removes the folders above these files that they have left empty.
pub(super) fn remove_emptied_folders(checkout: &Checkout, gone: &[WorkspacePath]) {
    let current = std::env::current_dir().unwrap_or_default();
    for file in gone {
        for folder in std::iter::successors(file.parent(), WorkspacePath::parent) {
            let folder = checkout.workspace.root().join(folder.as_str());
            if folder == current || fs::remove_dir(folder).is_err() {
                break;
            }
        }
    }
}

/// Removes a folder that holds nothing but empty folders.
fn remove_empty(folder: &Path) -> std::io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_empty(&entry.path())?;
        }
    }
    fs::remove_dir(folder)
}
